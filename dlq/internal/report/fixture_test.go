package report

const plannedQueue = "arn:aws:sqs:us-east-1:123456789012:orders-dlq"
