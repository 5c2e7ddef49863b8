//! Errors in each dialect, both ways.

use http::StatusCode;
use serde_json::json;
use tonic::{Code, Status};

use super::*;

#[test]
fn a_0_1_client_never_gets_a_code_that_means_something_else_to_it() {
    for &kind in ErrorKind::ALL {
        let code = Dialect::V01.json_rpc_error(&Error::new(kind, "why")).code();
        assert!(!(-32011..=-32006).contains(&code), "{kind:?}");
    }
    assert_eq!(Dialect::V01.json_rpc_error(&Error::task_not_found()).code(), -32001);
}

#[test]
fn an_agents_code_is_read_in_its_dialect() {
    for (dialect, error, status, kind) in [
        (Dialect::V03, json!({"code": -32006}), 200, Some(ErrorKind::InvalidAgentResponse)),
        (Dialect::V01, json!({"code": -32006}), 200, Some(ErrorKind::UnsupportedOperation)),
        (Dialect::V01, json!({"code": -32010}), 200, Some(ErrorKind::Unavailable)),
        (
            Dialect::V03Proto,
            json!({"code": -32004, "message": "no"}),
            409,
            Some(ErrorKind::UnsupportedOperation),
        ),
        (Dialect::V03Proto, json!({"message": "no"}), 409, Some(ErrorKind::TaskNotCancelable)),
        (Dialect::V03Proto, json!({"message": "Task not found"}), 404, Some(ErrorKind::TaskNotFound)),
        (Dialect::V03Proto, json!({"message": "Not Found"}), 404, None),
        (Dialect::V03Proto, json!({"detail": "Not Found"}), 404, None),
        (Dialect::V01, json!({"code": -32007}), 200, Some(ErrorKind::PermissionDenied)),
    ] {
        let status = StatusCode::from_u16(status).unwrap();
        assert_eq!(dialect.error_kind(&model(&error), status), kind, "{error}");
    }
}

#[test]
fn errors_of_0_3_carry_their_names() {
    assert_eq!(
        Dialect::V03Proto.rest_error(&Error::task_not_found()),
        json!({"code": -32001, "message": "task not found", "type": "TaskNotFoundError", "error": "TaskNotFoundError"})
    );
    for &kind in ErrorKind::ALL {
        let error = Error::new(kind, "why: so");
        for dialect in [Dialect::V1, Dialect::V03Proto] {
            assert_eq!(Dialect::read_grpc_error(&dialect.grpc_error(&error)), Some(error.clone()));
        }
    }
    let python = Status::new(Code::Unimplemented, "TaskNotCancelableError: too late");
    assert_eq!(Dialect::read_grpc_error(&python), Some(Error::new(ErrorKind::TaskNotCancelable, "too late")));
}
