name: good_job
versions: [4.19.2]
retention: cleanup_preserved_jobs_before_seconds_ago
tables:
  - name: good_jobs$
    columns: {id: uuid, queue_name: text, priority: integer, serialized_params: json, active_job_id: uuid,
      scheduled_at: time, performed_at: time, finished_at: time}
    waiting: finished_at IS NULL AND performed_at IS NULL
    finished: finished_at IS NOT NULL
    finished_at: [finished_at]
    due: scheduled_at
    lanes: [queue_name]
    backlogs: [future, other_lane, due]
