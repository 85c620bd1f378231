//! Changing a broker's response in the proxy.

use kajaq_protocol::{Request, frame};
use kajaq_testcontainers::Action;

pub fn edit_response<R: Request>(
    change: impl Fn(&mut R::Response) + Send + Sync + 'static,
) -> Action {
    Action::edit(move |request, body| {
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
