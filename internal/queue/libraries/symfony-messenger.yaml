name: symfony-messenger
# Of symfony/doctrine-messenger.
versions: [5.4.53, 7.0.4]
tables:
  - columns: {id: integer, body: text, headers: text, queue_name: text, created_at: time, available_at: time, delivered_at: time}
    waiting: delivered_at IS NULL
    finished: deleted
    due: available_at
    lanes: [queue_name]
    backlogs: [future, other_lane, due]
