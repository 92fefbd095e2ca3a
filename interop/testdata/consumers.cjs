// Usage: node consumers.cjs STYLE QUEUE_URL DELIVERIES OUT
//
// Runs one consumer until it has had DELIVERIES messages, and writes what it logged to OUT
// as CloudWatch events. The libraries and loggers are real. Lambda's runtime is imitated.
const fs = require("node:fs");
const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { format } = require("node:util");
const { SQSClient, ReceiveMessageCommand, DeleteMessageBatchCommand } = require("@aws-sdk/client-sqs");

const [style, queueUrl, deliveries, out] = process.argv.slice(2);
const sqs = new SQSClient({});

class OutOfStockError extends Error {
  name = "OutOfStockError";
}

async function place(order) {
  await sleep(order.total % 7);
  if (order.warehouse === "wh-north") {
    throw Object.assign(new Error("connect ETIMEDOUT 10.0.3.17:5432"), { code: "ETIMEDOUT" });
  }
  if (order.sku.startsWith("OLD")) {
    throw new OutOfStockError(`no stock of ${order.sku}`);
  }
  return order.address.postcode.trim();
}

const events = [];

// Docker's log driver makes an event of each line, and Lambda of each write.
function capture(split) {
  process.stdout.write = process.stderr.write = (text) => {
    for (const message of split(String(text)).filter(Boolean)) events.push({ timestamp: Date.now(), message });
    return true;
  };
}

function container(options, listen) {
  const { Consumer } = require("sqs-consumer");
  capture((text) => text.split("\n"));
  return new Promise((resolve, reject) => {
    let left = Number(deliveries);
    const consumer = Consumer.create({
      queueUrl, sqs, waitTimeSeconds: 1, terminateVisibilityTimeout: true, messageAttributeNames: ["All"], ...options,
      handleMessage: async (message) => {
        left--;
        await options.handleMessage(message);
        return message;
      },
    });
    consumer.on("error", reject);
    consumer.on("processing_error", listen ?? (() => {}));
    consumer.on("response_processed", () => left <= 0 && resolve(consumer.stop()));
    consumer.start();
  });
}

async function lambda(batchSize, makeHandler) {
  let requestId;
  capture((text) => [text]);
  const print = (text) => process.stdout.write(text + "\n");
  for (const [method, level] of Object.entries({ log: "INFO", info: "INFO", warn: "WARN", error: "ERROR" })) {
    console[method] = (...args) => print([new Date().toISOString(), requestId, level, format(...args)].join("\t"));
  }
  const handler = makeHandler();
  const describe = (error) => ({
    errorType: error.name, errorMessage: error.message, ...error,
    ...(error.recordErrors && { recordErrors: error.recordErrors.map(describe) }), stack: error.stack.split("\n"),
  });
  for (let left = Number(deliveries); left > 0; ) {
    const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({
      QueueUrl: queueUrl, MaxNumberOfMessages: batchSize, WaitTimeSeconds: 1, MessageSystemAttributeNames: ["All"],
    }));
    if (Messages.length === 0) continue;
    left -= Messages.length;
    requestId = randomUUID();
    const Records = Messages.map((m) => ({
      messageId: m.MessageId, receiptHandle: m.ReceiptHandle, body: m.Body, attributes: m.Attributes, messageAttributes: {},
      md5OfBody: m.MD5OfBody, eventSource: "aws:sqs", awsRegion: "us-east-1",
    }));
    const context = { awsRequestId: requestId, functionName: "worker", memoryLimitInMB: "256", getRemainingTimeInMillis: () => 30000 };
    const started = Date.now();
    print(`START RequestId: ${requestId} Version: $LATEST`);
    let failed = Messages.map((m) => m.MessageId);
    try {
      failed = ((await handler({ Records }, context))?.batchItemFailures ?? []).map((f) => f.itemIdentifier);
    } catch (error) {
      console.error("Invoke Error \t" + JSON.stringify(describe(error)));
    }
    print(`END RequestId: ${requestId}`);
    print(`REPORT RequestId: ${requestId}\tDuration: ${Date.now() - started}.00 ms\tMemory Size: 256 MB\tMax Memory Used: 91 MB\t`);
    const Entries = Messages.filter((m) => !failed.includes(m.MessageId)).map((m) => ({ Id: m.MessageId, ReceiptHandle: m.ReceiptHandle }));
    if (Entries.length > 0) await sqs.send(new DeleteMessageBatchCommand({ QueueUrl: queueUrl, Entries }));
  }
}

// logged runs a handler, and reports its error before passing it on.
const logged = (work, report) => work().catch((error) => { report(error); throw error; });

function powertools(handleRecord, options) {
  const { BatchProcessor, EventType, processPartialResponse } = require("@aws-lambda-powertools/batch");
  const { Logger } = require("@aws-lambda-powertools/logger");
  const logger = new Logger({ serviceName: "orders" });
  const processor = new BatchProcessor(EventType.SQS);
  return (event, context) => {
    logger.addContext(context);
    return processPartialResponse(event, (record) => handleRecord(JSON.parse(record.body), logger), processor, { context, ...options });
  };
}

const styles = {
  "sqs-consumer/message-id": () => container(
    { batchSize: 10, handleMessage: (m) => place(JSON.parse(m.Body)) },
    (error, m) => console.error(`Could not process ${m.MessageId}:`, error.message)),

  "sqs-consumer/one-at-a-time": () => container({
    handleMessage: (m) => {
      const order = JSON.parse(m.Body);
      console.log(`Placing order ${order.orderId}`);
      return logged(() => place(order), (error) => console.error(error));
    },
  }),

  "sqs-consumer/quoted-body": () => container({
    batchSize: 10,
    handleMessage: (m) => logged(() => place(JSON.parse(m.Body)), (error) => console.error("Bad message", m.Body, error)),
  }),

  "sqs-consumer/winston-order-id": () => {
    const winston = require("winston");
    const logger = winston.createLogger({
      format: winston.format.combine(winston.format.timestamp(), winston.format.json()), transports: [new winston.transports.Console()],
    });
    return container({
      batchSize: 10,
      handleMessage: (m) => {
        const order = JSON.parse(m.Body);
        const { orderId, customerId } = order;
        logger.info("placing order", { orderId, customerId, total: order.total });
        return logged(() => place(order), (error) => logger.error("order failed", { orderId, customerId, error: error.message, stack: error.stack }));
      },
    });
  },

  "sqs-consumer/pino-correlation-id": () => {
    const logger = require("pino")(process.stdout);
    return container({
      batchSize: 10,
      handleMessage: (m) => {
        const log = logger.child({ correlationId: m.MessageAttributes.correlationId.StringValue });
        log.info("received");
        return logged(() => place(JSON.parse(m.Body)), (err) => log.error({ err }, "handler failed"));
      },
    });
  },

  // Ten run at once and the errors name no order, so this log explains nothing.
  "sqs-consumer/interleaved": () => container({
    batchSize: 10,
    handleMessage: (m) => {
      const order = JSON.parse(m.Body);
      console.log(`Placing order ${order.orderId}`);
      return place(order);
    },
  }, (error) => console.error(error.message)),

  "powertools/order-id": () => lambda(10, () => powertools((order, logger) =>
    logged(() => place(order), (error) => logger.error("Order was not placed", { orderId: order.orderId, error })))),

  "powertools/whole-batch": () => lambda(4, () => powertools((order, logger) => {
    logger.info("Placing order", { orderId: order.orderId });
    return place(order);
  }, { processInParallel: false })),

  "middy/partial-batch": () => lambda(10, () => require("@middy/core").default()
    .use(require("@middy/sqs-partial-batch-failure").default())
    .handler((event) => Promise.allSettled(event.Records.map((record) => place(JSON.parse(record.body)))))),

  "middy/uncaught": () => lambda(1, () => require("@middy/core").default().handler(async (event) => {
    const order = JSON.parse(event.Records[0].body);
    console.log("Placing order", order.orderId);
    await place(order);
  })),
};

styles[style]().then(() => {
  fs.writeFileSync(out, JSON.stringify(events));
  process.exit(0);
}, (error) => {
  fs.writeSync(2, format(error) + "\n");
  process.exit(1);
});
