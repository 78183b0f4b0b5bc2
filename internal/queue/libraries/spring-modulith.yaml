name: spring-modulith
versions: [2.1.0]
retention: spring.modulith.events.completion-mode
tables:
  # Its archive has the same columns.
  - name: event_publication$
    columns: {id: uuid, listener_id: text, event_type: text, serialized_event: text, publication_date: time, completion_date: time}
    waiting: completion_date IS NULL
    finished: completion_date IS NOT NULL
    finished_at: [completion_date]
    lanes: [listener_id]
    backlogs: [other_lane, due]
