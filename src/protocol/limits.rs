//! Bounds that hold on every binding, toward clients and agents alike.

/// Bytes in one request, reply or stream event, unless the settings say otherwise.
pub(crate) const MESSAGE_SIZE: usize = 32 << 20;

/// A task's size limit, as a multiple of the message size. It bounds the memory for an agent that never stops.
pub(crate) const MESSAGES_IN_A_TASK: usize = 4;

/// The limit on a task's log, which includes replaced content, as a multiple of the task's size limit.
pub(crate) const TASKS_IN_A_LOG: usize = 8;

/// Bytes in a task's files, where those reach clients as links.
pub(crate) const LINKED_FILES_SIZE: usize = 16 << 30;

/// Bytes in a page of tasks, unless it has only one. gRPC clients take 4 MiB by default.
pub(crate) const PAGE_BYTES: usize = 7 << 19;

/// Bytes in all the large requests, replies and reads that a gateway holds at once.
pub(crate) const IN_FLIGHT: usize = 256 << 20;

/// Bytes in a request's path, query and headers. The largest Kerberos tickets and JWTs fit.
pub(crate) const HEADER_SIZE: usize = 64 << 10;

/// Levels of objects and arrays inside one `data` or `metadata` value.
pub(crate) const JSON_DEPTH: usize = 64;

/// Parts in a client's message, and entries in any other list of its request. Each takes far more memory than
/// its smallest encoding.
pub(crate) const LIST_LENGTH: usize = 10_000;

/// Entries in a message's `referenceTaskIds`. Each costs a look-up.
pub(crate) const REFERENCES: usize = 100;

/// Bytes in an id that a client chooses.
pub(crate) const ID_LENGTH: usize = 1024;

/// Tasks on one page of ListTasks, as the specification sets it.
pub(crate) const PAGE_SIZE: i32 = 100;

/// Bytes in the words of an agent's error, and in a dead letter's reason.
pub(crate) const ERROR_LENGTH: usize = 16 << 10;

/// The default limits on a tree: the levels below its root, and below that its number of tasks.
pub(crate) const DELEGATION_DEPTH: usize = 10;
pub(crate) const DELEGATION_TASKS: usize = 1000;
