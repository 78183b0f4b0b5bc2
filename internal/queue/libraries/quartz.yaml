name: quartz
versions: [2.3.2, 2.5.2]
due_unit: 1ms
tables:
  - name: triggers$
    columns: {sched_name: text, trigger_name: text, trigger_group: text, job_name: text, job_group: text,
      trigger_state: text, next_fire_time: integer, priority: integer, misfire_instr: integer}
    waiting: trigger_state = 'WAITING'
    # A trigger that repeats gets its next time instead.
    finished: deleted
    due: next_fire_time
    lanes: [sched_name]
    backlogs: [future, other_lane, due]
