name: oban
versions: [2.23.1]
retention: max_age of Oban.Plugins.Pruner
tables:
  - name: ^oban_jobs$
    columns: {id: integer, state: enum, queue: text, worker: text, args: json, priority: integer, attempt: integer, max_attempts: integer,
      scheduled_at: time, completed_at: time, cancelled_at: time, discarded_at: time}
    waiting: state IN ('available', 'retryable', 'scheduled')
    finished: state IN ('cancelled', 'completed', 'discarded')
    finished_at: [completed_at, cancelled_at, discarded_at]
    due: scheduled_at
    lanes: [queue]
    # A job in the future has a state that workers do not ask for.
    backlogs: [other_lane, due]
