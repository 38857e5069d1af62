app_name: forecastlab
header: "forecastlab: which model forecasts your series best, is the difference real, and what is the forecast?"
footer: "Add --cfg job to any command to see the settings that it would use."
template: |-
  ${hydra.help.header}

  == Examples ==
  forecastlab model=diffusion_road device=cpu           one run, on the built-in transit network
  forecastlab --multirun model=lstm,mlp seed=0,1,2      a sweep, which ends in a table and a report
  forecastlab sweep=montevideo                          a published study
  forecastlab sweep=compare data=table data.path=sales.csv task.horizon=14
  forecastlab sweep=tune model=ridge                    a search for its best settings
  forecastlab --config-path RUN_FOLDER out=again        a run, repeated
  python -m forecastlab.aggregate OUT
  python -m forecastlab.predict run=RUN_FOLDER data.path=newer.csv out=DIR
  python -m forecastlab.score run=STUDY data.path=newer.csv out=DIR
  python -m forecastlab.export STUDY plan.xlsx
  python -m forecastlab.audit data=transit model=lstm

  == Choices (group=choice) ==
  $APP_CONFIG_GROUPS
  == Keys (key=value) ==
  $CONFIG
  ${hydra.help.footer}
