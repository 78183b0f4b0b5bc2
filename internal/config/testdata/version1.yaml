# Every key of format version 1. Later releases must read this file as it is.
version: 1
targets:
  - &orders
    name: orders
    dsn: postgres://monitor@127.0.0.1:5432/postgres
    password_file: orders.password
    labels:
      cluster: eu-1
    databases:
      include: ['shop_.*']
      exclude: [shop_test]
    schemas:
      exclude: [archive]
    roles:
      exclude: [backup]
    limits: {statements: 200, indexes: 150, tables: 0}
    query_text: false
  - <<: *orders
    name: orders-standby
    dsn: host=127.0.0.2 user=monitor
