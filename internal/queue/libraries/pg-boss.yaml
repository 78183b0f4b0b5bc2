name: pg-boss
versions: [10.4.2, 12.40.0]
retention: deleteAfterSeconds; in version 10, archiveCompletedAfterSeconds too
housekeeping: [bam]
tables:
  - &job
    # Workers also read the partitions by name.
    name: ^(job|job_common|j[0-9a-f]{56})$
    columns: {id: uuid, name: text, state: enum, priority: integer, data: json, retry_count: integer, singleton_key: text,
      start_after: time, created_on: time, completed_on: time, keep_until: time, blocked: bool}
    waiting: state < 'active' AND NOT blocked
    finished: state > 'active'
    finished_at: [completed_on]
    due: start_after
    lanes: [name]
    backlogs: [future, other_lane, due]
  # Before one job could wait for another.
  - <<: *job
    columns: {id: uuid, name: text, state: enum, priority: integer, data: json, retry_count: integer, singleton_key: text,
      start_after: time, created_on: time, completed_on: time, keep_until: time}
    waiting: state < 'active'
