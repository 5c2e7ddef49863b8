//! A task whose chunks go to a webhook, timed until the receiver has them all.

use a2a_gateway_bench::{Script, serve};
use anyhow::{Context, Result, bail};
use axum::Router;
use axum::routing::post;
use bytes::Bytes;
use serde_json::json;
use tokio::sync::{Mutex, mpsc};

use super::operations::Round;
use crate::api::order;
use crate::load::Sample;
use crate::process::free_ports;
use crate::progress::Progress;
use crate::reply::parse;

pub async fn round(round: &Round<'_>) -> Result<Sample> {
    let [port] = free_ports()?;
    let (sender, notifications) = mpsc::unbounded_channel();
    let notifications = Mutex::new(notifications);
    let receiver =
        serve(port, Router::new().route("/", post(async move |body: Bytes| _ = sender.send(body))));
    let webhook = json!({"url": format!("http://127.0.0.1:{port}/")});
    let configuration = json!({"returnImmediately": true, "taskPushNotificationConfig": webhook});

    let calls = round.time(10, async |api, _| {
        let mut request = order(Script::Burst(round.size));
        request.configuration = serde_json::from_value(configuration.clone())?;
        api.send(request).await?;
        let (mut progress, mut notifications) = (Progress::default(), notifications.lock().await);
        while !progress.completed {
            progress.apply(parse(&notifications.recv().await.context("the receiver has ended")?)?)?;
        }
        progress.expect(round.size)
    });
    tokio::select! {
        biased;
        ended = receiver => bail!("the receiver has ended: {ended:?}"),
        sample = calls => sample,
    }
}
