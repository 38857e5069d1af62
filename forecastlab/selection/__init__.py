"""From stored runs to decisions: ranks, the winner, verdicts and an ensemble's weights. Nothing here fits or writes."""
