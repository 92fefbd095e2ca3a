version: 1
defaults:
  archive_to: s3://dlq-archive/all
  rate: 20
queues:
  orders-dlq:
    logs: [/ecs/orders, /ecs/inventory]
    rate: max
    ledger: dynamodb://undlq
  arn:aws:sqs:us-east-1:123456789012:payments-dlq.fifo:
    read_only: true
    logs: /ecs/payments
