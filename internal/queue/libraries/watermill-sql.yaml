name: watermill-sql
versions: [4.1.2]
retention: DeleteOnAck, for PostgreSQLQueueSchema
tables:
  # PostgreSQLQueueSchema
  - columns: {offset: integer, uuid: text, metadata: json, created_at: time, acked: bool}
    waiting: acked = false
    finished: acked = true
    backlogs: [due]
  # DefaultPostgreSQLSchema is a log. Another table has each reader's position, so no condition tells which rows wait.
  - columns: {offset: integer, uuid: text, metadata: json, created_at: time, transaction_id: xid8}
    backlogs: [due]
