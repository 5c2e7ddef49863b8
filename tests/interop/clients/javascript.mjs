// The client of @a2a-js/sdk, for the protocol version given as the argument.
// driver.py describes the lines that it reads and writes.

import readline from "node:readline";

const version = process.argv[2];
const sdk = await import(`sdk-${version}`);
const { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } = await import(`sdk-${version}/client`);
const { GrpcTransportFactory } = await import(`sdk-${version}/client/grpc`);

const TRANSPORTS = {
  JSONRPC: JsonRpcTransportFactory,
  "HTTP+JSON": RestTransportFactory,
  GRPC: GrpcTransportFactory,
};

// Each operation's method, then the types of its request and result in 1.0.
// In 0.3 both are plain JSON.
const OPERATIONS = {
  send: ["sendMessage", "SendMessageRequest", "SendMessageResponse"],
  stream: ["sendMessageStream", "SendMessageRequest", "StreamResponse"],
  subscribe: ["resubscribeTask", "SubscribeToTaskRequest", "StreamResponse"],
  get: ["getTask", "GetTaskRequest", "Task"],
  list: ["listTasks", "ListTasksRequest", "ListTasksResponse"],
  cancel: ["cancelTask", "CancelTaskRequest", "Task"],
  set_push: [
    version === "1.0" ? "createTaskPushNotificationConfig" : "setTaskPushNotificationConfig",
    "TaskPushNotificationConfig",
    "TaskPushNotificationConfig",
  ],
  get_push: ["getTaskPushNotificationConfig", "GetTaskPushNotificationConfigRequest", "TaskPushNotificationConfig"],
  list_push: [
    "listTaskPushNotificationConfig",
    "ListTaskPushNotificationConfigsRequest",
    "ListTaskPushNotificationConfigsResponse",
  ],
  delete_push: ["deleteTaskPushNotificationConfig", "DeleteTaskPushNotificationConfigRequest"],
};

const clients = new Map();

function connect(url, binding) {
  const key = `${binding} ${url}`;
  if (!clients.has(key)) {
    // Without the final slash, this SDK drops the last segment when it looks for the card.
    clients.set(key, new ClientFactory({ transports: [new TRANSPORTS[binding]()] }).createFromUrl(`${url}/`));
  }
  return clients.get(key);
}

function toJson(type, value) {
  if (version !== "1.0" || !type) return value ?? null;
  if (type !== "SendMessageResponse") return sdk[type].toJSON(value);
  return "messageId" in value ? { message: sdk.Message.toJSON(value) } : { task: sdk.Task.toJSON(value) };
}

// Errors are subclasses for each binding, such as JsonRpcTaskNotFoundError.
function classify(error) {
  return error.constructor.name.replace(/JsonRpc|JSONRPC|Rest|Grpc/, "");
}

async function answer({ id, url, binding, operation, params }) {
  const emit = (fields) => console.log(JSON.stringify({ id, ...fields }));
  try {
    const [method, requestType, resultType] = OPERATIONS[operation];
    const client = await connect(url, binding);
    const call = client[method](version === "1.0" ? sdk[requestType].fromJSON(params) : params);
    for await (const result of Symbol.asyncIterator in call ? call : [call]) {
      emit({ result: toJson(resultType, result) });
    }
    emit({});
  } catch (error) {
    emit({ error: classify(error), message: error.stack });
  }
}

readline.createInterface(process.stdin).on("line", (line) => answer(JSON.parse(line)));
