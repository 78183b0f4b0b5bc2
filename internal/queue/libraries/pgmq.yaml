name: pgmq
versions: [1.5.1]
retention: retention_interval of pgmq.create_partitioned
tables:
  # A table for each queue. Its archive has the same columns, and starts with a_.
  - name: ^q_
    columns: {msg_id: integer, read_ct: integer, enqueued_at: time, vt: time, message: json}
    finished: deleted
    # Reading a message moves this into the future.
    due: vt
    backlogs: [future, due]
