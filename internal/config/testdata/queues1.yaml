# Every key of the first format. Later releases must read this file as it is.
- table: public.outbox
  database: shop
  waiting: status <> 'published'
  finished: status = 'published'
  due: next_attempt_at
  lane: topic
  max_age: 10m
  backlogs: [future, other_lane]
- table: '"Jobs"'
  waiting: true
  finished: deleted
  lane: [tenant, kind]
  backlogs: []
- table: public.sessions
  queue: false
