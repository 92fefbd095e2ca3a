package scan

import (
	"testing"

	"github.com/undlq/undlq/dlq/dlqtype"
)

func TestTheHintComesFromTheRootError(t *testing.T) {
	for _, c := range []struct {
		code, title string
		want        dlqtype.Hint
	}{
		{"", "failed (it returns after the visibility timeout): gzip: invalid header", dlqtype.HintPoison},
		{"", "the message will try again after its visibility timeout: boom", ""},
		{"", "cannot connect the shipment: field sku is required", dlqtype.HintPoison},
		{"", "cannot parse the answer: read tcp <addr>: i/o timeout", dlqtype.HintTransient},
		{"", "dial tcp <addr>: boom: network is down: boom", dlqtype.HintTransient},
		{"", "attempt <n> of <n> failed before the timeout: no stock", ""},
		{"InvoiceNotFound", "InvoiceNotFound: <id>", dlqtype.HintPoison},
		{"Error", "Error: getaddrinfo ENOTFOUND <addr>", dlqtype.HintTransient},
		{"ValueError", "ValueError: quotation has no lines", dlqtype.HintPoison},
		{"", "unknown card network", dlqtype.HintPoison},
		{"", "gift certificate <id> not found", dlqtype.HintPoison},
		{"", "sql: no rows in result set", dlqtype.HintPoison},
		{"SyntaxError", `SyntaxError: Unexpected token '<', "<html>"... is not valid JSON`, dlqtype.HintUnknown},
		{"IllegalArgumentException", "IllegalArgumentException: timeout value is negative", dlqtype.HintUnknown},
		{"", "the product doesn't exist. Check it and try again.", dlqtype.HintPoison},
		{"", "we are busy, try again later", dlqtype.HintTransient},
		{"QueryException", "QueryException: Incorrect format (Connection: mysql, SQL: insert into jobs (timeout) values (<n>))", dlqtype.HintPoison},
		{"QueryException", "QueryException: Connection refused (Connection: mysql, SQL: select <n>)", dlqtype.HintTransient},
		{"NotNullViolation", `NotNullViolation: null value in column "timeout_seconds" violates not-null constraint`, dlqtype.HintPoison},
		{"UniqueViolation", `UniqueViolation: duplicate key value violates unique constraint "user_permissions_pkey"`, dlqtype.HintPoison},
		{"RecordNotFound", "RecordNotFound: Couldn't find Connection with 'id'=<n>", dlqtype.HintPoison},
		{"HTTPError", "HTTPError: 400 Client Error for url: https://connect.example.com<path>", dlqtype.HintPoison},
		{"", "deadline must be in the future", dlqtype.HintPoison},
		{"", "decode order: EOF", dlqtype.HintPoison},
		{"", "order has a temporary hold", ""},
		{"", "missing required field: timeout", dlqtype.HintPoison},
		{"", `unknown event type "connection.created"`, dlqtype.HintPoison},
		{"", "Unsupported event type: payment.timeout", dlqtype.HintPoison},
		{"TypeError", "TypeError: send() got an unexpected keyword argument 'timeout'", dlqtype.HintPoison},
		{"TypeError", "TypeError: connection.send is not a function", dlqtype.HintPoison},
		{"", "menu item is unavailable", ""},
		{"", "tax service is unavailable", dlqtype.HintTransient},
		{"", "rpc error: code = Unavailable desc = closing", dlqtype.HintTransient},
		{"", "database is locked", dlqtype.HintTransient},
		{"", `Post "<path>": EOF`, dlqtype.HintTransient},
		{"TimeoutError", "TimeoutError: invalid wait", dlqtype.HintTransient},
		{"MaxAttemptsExceededException", "MaxAttemptsExceededException: Ship has been attempted too many times or run too long. The job may have previously timed out.", ""},
	} {
		if got, _, _ := hintForError(c.code, c.title); got != c.want {
			t.Errorf("%s: %q, want %q", c.title, got, c.want)
		}
	}
}

func TestAWordForAPassingFaultDoesNotMakePoisonTransient(t *testing.T) {
	for _, c := range []struct{ code, title string }{
		{"", "Connection <id> not found"},
		{"Error", "Error: connection <id> does not exist for tenant <id>"},
		{"", "card declined. Try again later"},
		{"CardError", "CardError: Your card was declined. Please try again later."},
		{"PrismaClientKnownRequestError", "PrismaClientKnownRequestError: An operation failed because it depends on one or more records that were required but not found. No 'User' record(s) was found for a nested connect on one-to-many relation 'PostToUser'."},
		{"", "Stripe Connect account <id> is closed"},
		{"", "connected account <id> has been deleted"},
		{"", "no connecting flight for booking <id>"},
		{"", "Permission <id> not found"},
		{"", "quota plan <id> not found"},
		{"", "unknown permission orders:write"},
		{"", "No overload for method Ship takes <n> arguments"},
		{"", "circuit <id> not found"},
		{"", "the order did not reach the minimum"},
		{"", "lock <id> is not registered to this property"},
		{"", "submission deadline has passed"},
		{"", "unknown socket type E27"},
		{"", "unknown timeout unit weeks"},
		{"", "unsupported authentication scheme"},
		{"", "timeout is not a number"},
		{"", "invalid connection id"},
		{"", "unsupported connection type ftp"},
		{"", "price <n> exceeds the limit 500"},
		{"", "throughput tier gold is not supported"},
		{"ConnectionNotFoundError", "ConnectionNotFoundError: <id>"},
		{"", "550 5.1.1 user unknown"},
		{"SMTPRecipientsRefused", "SMTPRecipientsRefused: 550 mailbox unavailable"},
		{"", "SMTP error 553: invalid recipient address"},
		{"", "forbidden transition from shipped to pending"},
		{"", "501 Not Implemented: unsupported currency"},
		{"", "insufficient funds, try again in <n> days"},
	} {
		if got, reason, _ := hintForError(c.code, c.title); got == dlqtype.HintTransient {
			t.Errorf("%s is transient: %s", c.title, reason)
		}
	}
}

func TestPassingFaultsAreTransientInEachLibrarysWords(t *testing.T) {
	for _, c := range []struct{ code, title string }{
		{"", "connection refused"},
		{"", "Connection reset by peer"},
		{"", "could not connect to server"},
		{"", "Can't connect to MySQL server on <addr>"},
		{"", "Error connecting to Redis on <addr>"},
		{"", "not connected"},
		{"", "Client is not connected"},
		{"ConnectionError", "ConnectionError: HTTPSConnectionPool(host=<addr>): Max retries exceeded"},
		{"ConnectException", "ConnectException: boom"},
		{"", "Connection is closed."},
		{"", "Connection terminated unexpectedly"},
		{"", "server closed the connection unexpectedly"},
		{"", "driver: bad connection"},
		{"", "invalid connection"},
		{"", "connection pool exhausted"},
		{"", "Unable to acquire JDBC Connection"},
		{"", "lost connection to MySQL server during query"},
		{"", "connect ECONNREFUSED <addr>"},
		{"", "socket hang up"},
		{"", "host not found"},
		{"", "context deadline exceeded"},
		{"", "DEADLINE_EXCEEDED: Deadline exceeded after <n>s"},
		{"", "rpc error: code = DeadlineExceeded"},
		{"", "deadline has elapsed"},
		{"", "could not obtain lock on row"},
		{"", "Lock wait timeout exceeded"},
		{"", "failed to acquire lock"},
		{"", "circuit breaker is open"},
		{"", "circuit open for payments"},
		{"", "server overloaded"},
		{"", "permission denied for table orders"},
		{"", "missing permission s3:GetObject"},
		{"", "403 Forbidden"},
		{"", "HTTP 503"},
		{"", "upstream returned 502"},
		{"", "No connection is available to service this operation"},
		{"", "No connection could be made because the target machine actively refused it"},
		{"ResourceNotFoundException", "ResourceNotFoundException: Requested resource not found"},
		{"", "unknown host db.internal"},
		{"", "connection declined by server"},
		{"", "Connection to <addr> refused. Check that the hostname and port are correct"},
		{"SQLTransientConnectionException", "SQLTransientConnectionException: HikariPool-<n> - Connection is not available, request timed out after <n>"},
		{"OperationalError", "OperationalError: connection to server at <addr>, port <n> failed: boom"},
		{"RemoteDisconnected", "RemoteDisconnected: Remote end closed connection without response"},
		{"EndpointConnectionError", "EndpointConnectionError: Could not connect to the endpoint URL"},
		{"ConnectionResetError", "ConnectionResetError: [Errno 104] boom"},
		{"ConnectionBad", "PG::ConnectionBad: PQconsumeInput() SSL SYSCALL error"},
		{"AMQPConnectionError", "AMQPConnectionError"},
		{"SocketException", "SocketException: Address not available"},
		{"NpgsqlException", "NpgsqlException: Failed to connect to <addr>"},
		{"", "use of closed network connection"},
		{"", "http2: client connection lost"},
		{"", "remaining connection slots are reserved"},
		{"", "upstream connect error or disconnect/reset before headers"},
		{"", "Client network socket disconnected before secure TLS connection was established"},
		{"", "terminating connection due to administrator command"},
		{"", "connection already closed"},
		{"", "The connection attempt failed."},
		{"CannotGetJdbcConnectionException", "CannotGetJdbcConnectionException: boom"},
		{"ConnectionNotEstablished", "ActiveRecord::ConnectionNotEstablished"},
		{"BrokenCircuitException", "BrokenCircuitException: The circuit is now open and is not allowing calls."},
		{"CallNotPermittedException", "CallNotPermittedException: CircuitBreaker 'x' is OPEN"},
		{"", "system overload"},
		{"", "rate limit 500 exceeded"},
		{"", "quota limit of 500 reached"},
		{"", "request took longer than 500 ms and timed out"},
		{"", "cannot connect: boom"},
		{"", "Redis connection gone from end event"},
		{"", "deadline reached"},
		{"", "connect: no route to host"},
		{"", "Communications link failure"},
		{"", "MySQL server has gone away"},
		{"", "Can't reach database server at <addr>"},
		{"", "sorry, too many clients already"},
		{"", "an error occurred while establishing a connection to SQL Server. The server was not found"},
		{"", "connection <id> was reset"},
		{"", "451 4.7.1 try again later"},
	} {
		if got, _, _ := hintForError(c.code, c.title); got != dlqtype.HintTransient {
			t.Errorf("%s: %q", c.title, got)
		}
	}
}
