name: db-scheduler
versions: [16.12.0]
tables:
  - columns: {task_name: text, task_instance: text, task_data: bytea, execution_time: time, picked: bool, picked_by: text,
      last_heartbeat: time, version: integer}
    waiting: picked = false
    # A task that repeats gets its next time instead.
    finished: deleted
    due: execution_time
    backlogs: [future, due]
