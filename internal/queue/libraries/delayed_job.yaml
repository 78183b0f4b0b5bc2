name: delayed_job
# Of delayed_job_active_record.
versions: [4.1.11]
tables:
  - name: delayed_jobs$
    columns: {id: integer, priority: integer, attempts: integer, handler: text, last_error: text, queue: text,
      run_at: time, locked_at: time, locked_by: text, failed_at: time}
    waiting: failed_at IS NULL AND locked_at IS NULL
    # A job that has failed for good may stay, with failed_at set.
    finished: deleted
    due: run_at
    lanes: [queue]
    backlogs: [future, other_lane, due]
