name: laravel
# Of illuminate/queue.
versions: [8.83.26, 13.4.0]
due_unit: 1s
tables:
  - columns: {id: integer, queue: text, payload: text, attempts: integer, reserved_at: integer, available_at: integer, created_at: integer}
    waiting: reserved_at IS NULL
    finished: deleted
    due: available_at
    lanes: [queue]
    backlogs: [future, other_lane, due]
