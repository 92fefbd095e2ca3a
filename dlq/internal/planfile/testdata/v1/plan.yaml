# Every field of a version 1 plan.
version: 1
source: arn:aws:sqs:us-east-1:123456789012:orders-dlq
snapshot: '20261225-031000-ab12'
rate: 2.5
canary: 10
watch: 2m30s
max_bounces: never
dedupe_by: .
on_conflict: send
dedupe_attribute: idempotency-key
archive_to: s3://dlq-archive/INC-1
in_doubt: resend
expect: 0
keep: true
allow_reorder: true
fetch_payloads: true
force: true
visibility: 45s
post_to: https://hooks.example.com/v1/orders
to_profile: staging
ledger: dynamodb://undlq
only:
  where: .amount > 0
  limit: 100

rules:
  - name: 'KeyError: ''amount'''
    select:
      causes: [3fa9c1, 012345, 12e345]
      where:
        - .tenant == "a, b"
        - '{a: 1} | .a > 0'
      ids: m-1
      since: 2026-12-25T01:00:00Z
      until: 2026-12-25T03:00:00.5Z
      limit: 80
    action: redrive
    to: orders
    fix: '.amount = .total.value | del(.total) # v2'

  - select: all
    action: archive
