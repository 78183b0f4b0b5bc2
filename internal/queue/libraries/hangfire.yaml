name: hangfire
# Of Hangfire.PostgreSql.
versions: [1.21.1]
tables:
  - name: ^jobqueue$
    columns: {id: integer, jobid: integer, queue: text, fetchedat: time, updatecount: integer}
    waiting: fetchedat IS NULL
    finished: deleted
    lanes: [queue]
    # A job gets its row only when it is due.
    backlogs: [other_lane, due]
