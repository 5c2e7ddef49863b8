//! `a2a-gateway keys`.

use http::Method;
use serde_json::{Value, json};

use super::admin::{AdminClient, cell, items};
use super::list::{Paging, show_page};
use super::{ExitStatus, Result, output};

const EXAMPLES: &str = "Examples:
  a2a-gateway keys create billing --group finance --expires 90d
  a2a-gateway keys list --caller billing
  a2a-gateway keys revoke 3f2a9c0d51e7b864";

const PATH: &str = "keys";

/// Create, list and revoke the API keys of a running gateway
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Keys {
    #[command(subcommand)]
    action: KeysAction,

    #[command(flatten)]
    admin: AdminClient,

    /// Print the admin API's JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum KeysAction {
    /// Create a key, and print it this once
    Create {
        /// The name that calls with this key go by
        caller: String,
        /// A group that it is in; may be repeated
        #[arg(long = "group", value_name = "NAME")]
        groups: Vec<String>,
        /// A scope that it has; may be repeated
        #[arg(long = "scope", value_name = "NAME")]
        scopes: Vec<String>,
        /// A time such as 2027-06-30T00:00:00Z, or a duration such as 90d [default: never]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
    },
    /// List the keys that were created this way
    List {
        /// Only this caller's
        #[arg(long, value_name = "NAME")]
        caller: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Revoke a key
    Revoke {
        /// Its id, as `list` shows it
        id: String,
    },
}

impl Keys {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        match &self.action {
            KeysAction::Create { caller, groups, scopes, expires } => {
                self.create(
                    &json!({"caller": caller, "groups": groups, "scopes": scopes, "expires": expires}),
                )
                .await?;
            }
            KeysAction::List { caller, paging } => {
                self.list(caller.as_deref().unwrap_or_default(), paging).await?;
            }
            KeysAction::Revoke { id } => match self.admin.call(Method::DELETE, &[PATH, id], &[]).await? {
                key if self.json => output::json(&key)?,
                key => output::note(format_args!("revoked the key {id} of {}", cell(&key["caller"]))),
            },
        }
        Ok(ExitStatus::Done)
    }

    async fn create(&self, request: &Value) -> Result {
        let key = self.admin.send(Method::POST, &[PATH], &[], Some(request)).await?;
        if self.json {
            return output::json(&key);
        }
        output::line(cell(&key["key"]))?;
        output::note(format_args!(
            "created the key {} for {}; it is not shown again",
            cell(&key["id"]),
            cell(&key["caller"])
        ));
        if key["turnedOnAuthentication"] == true {
            output::note("this is the gateway's first credential, so from now on every caller needs one");
            if let Some(file) = key["adminTokenFile"].as_str() {
                output::note(format_args!(
                    "operators need the token in {file}, which these commands find by themselves"
                ));
            }
        }
        Ok(())
    }

    async fn list(&self, caller: &str, paging: &Paging) -> Result {
        let (keys, next_page) = self.admin.collect(PATH, ("caller", caller), paging).await?;
        if self.json {
            return output::json(&json!({"keys": keys, "nextPageToken": next_page}));
        }
        let row = |key: &Value| {
            let [id, caller, created, expires] =
                ["id", "caller", "created", "expires"].map(|name| cell(&key[name]));
            let [groups, scopes] = ["groups", "scopes"]
                .map(|name| items(&key[name]).iter().map(cell).collect::<Vec<_>>().join(","));
            [id, caller, created, expires, groups, scopes]
        };
        show_page(
            "keys",
            ["ID", "CALLER", "CREATED", "EXPIRES", "GROUPS", "SCOPES"],
            keys.iter().map(row),
            &next_page,
        )
    }
}
