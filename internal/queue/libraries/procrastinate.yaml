name: procrastinate
versions: [3.9.0]
retention: the worker's delete_jobs, or the task remove_old_jobs
tables:
  - name: ^procrastinate_jobs$
    columns: {id: integer, queue_name: text, task_name: text, priority: integer, lock: text, queueing_lock: text, args: json,
      status: enum, scheduled_at: time, attempts: integer}
    waiting: status = 'todo'
    finished: status IN ('succeeded', 'failed', 'cancelled', 'aborted')
    # It is null if the job is due at once.
    due: scheduled_at
    lanes: [queue_name]
    backlogs: [future, other_lane, due]
