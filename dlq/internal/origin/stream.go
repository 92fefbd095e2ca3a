package origin

import "github.com/tidwall/gjson"

// streamPointer reads what a Lambda mapping or a pipe leaves when it gives up on a stream's batch.
func streamPointer(l *Letter, doc gjson.Result) bool {
	batch := doc.Get("KinesisBatchInfo")
	if !batch.IsObject() {
		batch = doc.Get("DDBStreamBatchInfo")
	}
	if !batch.IsObject() {
		return false
	}
	if pipe := doc.Get("context.partnerResourceArn").Str; pipe != "" {
		l.noteOrigin(Pipes)
		l.fact("Pipe", pipe)
		l.fail(conditionFailure(doc.Get("context.condition").Str, doc))
	} else {
		request := doc.Get("requestContext")
		if l.noteOrigin(StreamPointer) {
			l.FunctionARN = request.Get("functionArn").Str
		}
		l.invocation(request)
		l.fail(conditionFailure(request.Get("condition").Str, doc))
	}
	l.Stream = &Stream{
		ARN:           batch.Get("streamArn").Str,
		Shard:         batch.Get("shardId").Str,
		StartSequence: batch.Get("startSequenceNumber").Str,
		EndSequence:   batch.Get("endSequenceNumber").Str,
		BatchSize:     int(batch.Get("batchSize").Int()),
	}
	l.fact("Stream", l.Stream.ARN)
	l.fact("Shard", l.Stream.Shard)
	l.fact("First record", l.Stream.StartSequence)
	l.fact("Last record", l.Stream.EndSequence)
	l.fact("Records", batch.Get("batchSize").String())
	return true
}
