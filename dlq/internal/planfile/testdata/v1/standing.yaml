version: 1
source: arn:aws:sqs:us-east-1:123456789012:orders-dlq
standing: true
archive_to: s3://dlq-archive/swept

rules:
  - select:
      min_laps: 3
    action: archive

  - select:
      hint: [poison, unknown]
      until: 2d1h
    action: archive

  - select:
      error: 'Timeout|HTTP 5\d\d'
      since: 1d
      until: 10m ago
    action: redrive
