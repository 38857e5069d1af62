_target_: faulty.Faulty
name: faulty
fault: none
