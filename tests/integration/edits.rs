//! Changing a broker's response in the proxy.

use kajaq_protocol::{ErrorCode, Request, frame};
use kajaq_testcontainers::{Action, api};

pub fn edit_response<R: Request>(
    change: impl Fn(&mut R::Response) + Send + Sync + 'static,
) -> Action {
    Action::edit(move |request, body| {
        // A broker refuses a newer ApiVersions than its own in the form of version 0.
        let refusal = ErrorCode::UNSUPPORTED_VERSION.0.to_be_bytes();
        if request.api == api::API_VERSIONS && body[4..].starts_with(&refusal) {
            return;
        }
        let id = frame::correlation_id(body).unwrap();
        let mut response =
            frame::decode_response::<R>(body.clone().into(), request.version).unwrap();
        change(&mut response);
        *body = frame::encode_response::<R>(&response, request.version, id)
            .unwrap()
            .concat()
            .split_off(4);
    })
}
