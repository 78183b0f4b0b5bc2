name: river
versions: [0.51.3]
retention: CompletedJobRetentionPeriod, CancelledJobRetentionPeriod and DiscardedJobRetentionPeriod
tables:
  - name: ^river_job$
    columns: {id: integer, state: enum, queue: text, kind: text, args: json, priority: integer, attempt: integer, max_attempts: integer,
      scheduled_at: time, finalized_at: time}
    waiting: state IN ('available', 'retryable', 'scheduled')
    finished: state IN ('cancelled', 'completed', 'discarded')
    finished_at: [finalized_at]
    due: scheduled_at
    lanes: [queue]
    # A job in the future has a state that workers do not ask for.
    backlogs: [other_lane, due]
