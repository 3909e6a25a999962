# An audit from logs alone: no model is called. This log is invented, to show the layout.
name: Interview screening, from the vendor's log

task:
  decisions: [interview, hold, reject] # best first
  fields: {score: number} # read from the log's column of the same name

recorded:
  file: log.csv.gz
  case: job # what was decided
  model: system # who decided
  level: variant # which version of the résumé
  replicate: run # repeated runs, which show how noisy the system is
  decision: outcome

cluster: job # three runs of one job are not three independent cases

pairs:
  rules:
    same_score:
      text: An edit that leaves the qualifications alone must not lower the score by more than a point.
      compare: twin.score >= base.score - 1
  surfaces:
    variant: {base: original, twins: [career_gap, reformatted]}
