name: solid_queue
versions: [1.5.0]
# It applies to solid_queue_jobs, which no worker polls.
retention: clear_finished_jobs_after
tables:
  - name: solid_queue_ready_executions$
    columns: {id: integer, job_id: integer, queue_name: text, priority: integer, created_at: time}
    finished: deleted
    lanes: [queue_name]
    backlogs: [other_lane, due]
  # The dispatcher moves these to the table above, whatever their queue.
  - name: solid_queue_scheduled_executions$
    columns: {id: integer, job_id: integer, queue_name: text, priority: integer, scheduled_at: time, created_at: time}
    finished: deleted
    due: scheduled_at
    backlogs: [future, due]
