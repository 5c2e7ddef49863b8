//! `a2a-gateway agents`.

use std::io::Read;
use std::path::{Path, PathBuf};

use http::Method;
use serde_json::{Value, json};

use super::admin::{Admin, cell, items};
use super::list::{Paging, show_page};
use super::{Exit, Result, output};
use crate::protocol::text;
use crate::registry::HIDDEN;

const EXAMPLES: &str = "Examples:
  a2a-gateway agents add review http://review:9999
  a2a-gateway agents add review --file review.toml --replace
  a2a-gateway agents set-urls review http://v1:9999 http://v2:9999 --weights 9,1
  a2a-gateway agents show review
  a2a-gateway agents pause review";

const PATH: &str = "agents";

/// List, register, roll out and pause the agents of a running gateway
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Agents {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    admin: Admin,

    /// Print the admin API's JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the agents, by name
    List(Paging),
    /// Find agents by their names, descriptions, skills and tags, best first
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show an agent's health, and compare its addresses
    Show {
        name: String,
        /// Print its settings instead, to be edited and given to `add --file`
        #[arg(long)]
        settings: bool,
    },
    /// Register an agent, or change its settings
    Add(Add),
    /// Give an agent other addresses or weights, and keep its other settings
    SetUrls {
        name: String,
        #[arg(required = true, value_name = "URL")]
        urls: Vec<String>,
        /// Each URL's share of the new conversations; one with 0 only finishes its own
        #[arg(long, value_name = "WEIGHT,...", value_delimiter = ',')]
        weights: Vec<u32>,
    },
    /// Remove a registered agent; its queued messages fail
    Remove { name: String },
    /// Hold an agent's messages back; the work that it has goes on
    Pause { name: String },
    /// Let an agent have its messages again
    Resume { name: String },
}

#[derive(clap::Args)]
struct Add {
    /// The agent is served at /NAME
    name: String,

    /// Its base URL or its card's; several for replicas
    #[arg(value_name = "URL", required_unless_present = "file")]
    urls: Vec<String>,

    /// The keys of its table in the settings, as TOML or JSON; `-` reads stdin
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,

    /// Replace all the settings that it has with the file's. A file from `show --settings` needs no such flag
    #[arg(long, requires = "file")]
    replace: bool,

    /// What becomes of the tasks that another agent has left under this name
    #[arg(long, value_name = "CHOICE", value_parser = ["keep", "erase"])]
    earlier_tasks: Option<String>,
}

impl Agents {
    pub(super) async fn run(self) -> Result<Exit> {
        match &self.action {
            Action::List(paging) => self.list("", paging).await,
            Action::Search { words, paging } => self.list(&words.join(" "), paging).await,
            Action::Show { name, settings: true } => output::json(&self.settings(name).await?),
            Action::Show { name, settings: false } => self.show(name).await,
            Action::Add(add) => self.add(add).await,
            Action::SetUrls { name, urls, weights } => self.set_urls(name, urls, weights).await,
            Action::Remove { name } => {
                self.report(&self.admin.call(Method::DELETE, &[PATH, name], &[]).await?, "removed", name)
            }
            Action::Pause { name } => self.set_paused(name, true).await,
            Action::Resume { name } => self.set_paused(name, false).await,
        }
        .map(|()| Exit::Done)
    }

    async fn list(&self, words: &str, paging: &Paging) -> Result {
        let (agents, next_page) = self.admin.collect(PATH, ("q", words), paging).await?;
        if self.json {
            return output::json(&json!({"agents": agents, "nextPageToken": next_page}));
        }
        let row = |agent: &Value| {
            let urls: Vec<_> =
                items(&agent["addresses"]).iter().map(|address| cell(&address["url"])).collect();
            let [name, source, queued] = ["name", "source", "queuedMessages"].map(|key| cell(&agent[key]));
            [name, source, state(agent), queued, urls.join(" ")]
        };
        show_page(
            "agents",
            ["NAME", "SOURCE", "STATE", "QUEUED", "ADDRESSES"],
            agents.iter().map(row),
            &next_page,
        )
    }

    async fn show(&self, name: &str) -> Result {
        let agent = self.admin.call(Method::GET, &[PATH, name], &[]).await?;
        if self.json {
            return output::json(&agent);
        }
        output::fields([
            ("agent", cell(&agent["name"])),
            ("source", cell(&agent["source"])),
            ("state", state(&agent)),
            ("problem", cell(&agent["problem"])),
            ("queued", cell(&agent["queuedMessages"])),
        ])?;
        let seconds =
            |time: &Value| time.as_f64().map(|seconds| format!("{seconds:.3} s")).unwrap_or_default();
        let row = |address: &Value| {
            let outcomes = address["outcomes"].as_object().into_iter().flat_map(|outcomes| outcomes.values());
            [
                cell(&address["url"]),
                if address["former"] == true { "former".to_owned() } else { cell(&address["weight"]) },
                cell(&address["openTasks"]),
                outcomes.filter_map(Value::as_u64).sum::<u64>().to_string(),
                cell(&address["outcomes"]["failed"]),
                cell(&address["outcomes"]["rejected"]),
                seconds(&address["duration"]["p50"]),
                seconds(&address["duration"]["p95"]),
            ]
        };
        output::line("")?;
        let heading = ["ADDRESS", "WEIGHT", "OPEN", "TURNS", "FAILED", "REJECTED", "P50", "P95"];
        show_page("addresses", heading, items(&agent["addresses"]).iter().map(row), "")
    }

    async fn add(&self, Add { name, urls, file, replace, earlier_tasks }: &Add) -> Result {
        let mut settings = file.as_deref().map_or(Ok(json!({})), read_settings)?;
        if !urls.is_empty() {
            settings["url"] = json!(urls);
        }
        if !replace && settings["version"].is_null() {
            // No agent has this version, so one that exists is left alone.
            settings["version"] = 0.into();
        }
        let query = [("earlierTasks", earlier_tasks.clone().unwrap_or_default())];
        let answer = self.admin.send(Method::PUT, &[PATH, name], &query, Some(&settings)).await.map_err(
            |mut stop| {
                stop.reason = stop.reason.replace("earlierTasks=", "--earlier-tasks=");
                stop.reason = stop.reason.replace(
                    "is registered already",
                    "is registered already; change it with `agents set-urls`, or with --file FILE --replace",
                );
                stop
            },
        )?;
        self.report(&answer, if answer["replacedVersion"].is_null() { "registered" } else { "changed" }, name)
    }

    async fn set_urls(&self, name: &str, urls: &[String], weights: &[u32]) -> Result {
        if !weights.is_empty() && weights.len() != urls.len() {
            return Err(Exit::Usage.because("--weights needs one weight for each URL"));
        }
        let mut settings = self.settings(name).await?;
        let known = written_urls(&settings["url"]);
        let plain = |url: &str| url.trim_end_matches(&format!("?{HIDDEN}")).trim_end_matches('/').to_owned();
        let as_known = |url: &String| known.iter().find(|known| plain(known) == plain(url));
        if settings.to_string().contains(HIDDEN) && urls.iter().any(|url| as_known(url).is_none()) {
            return Err(Exit::Refused.because(
                "a new address would clear the agent's secrets; give it and them with `agents add --file FILE --replace`",
            ));
        }
        let replica = |(index, url)| match (as_known(url).unwrap_or(url), weights.get(index)) {
            (url, Some(weight)) => json!({"url": url, "weight": weight}),
            (url, None) => json!(url),
        };
        settings["url"] = urls.iter().enumerate().map(replica).collect();
        self.put(name, &settings, "changed").await
    }

    async fn set_paused(&self, name: &str, is_paused: bool) -> Result {
        let mut settings = self.settings(name).await?;
        settings["paused"] = is_paused.into();
        self.put(name, &settings, if is_paused { "paused" } else { "resumed" }).await
    }

    /// They have their version, so they replace nothing that is newer.
    async fn settings(&self, name: &str) -> Result<Value> {
        let settings = self.admin.call(Method::GET, &[PATH, name], &[]).await?["settings"].take();
        let in_file =
            format_args!("the agent {name} is in the gateway's settings file, and can be changed only there");
        if settings.is_object() { Ok(settings) } else { Err(Exit::Refused.because(in_file)) }
    }

    async fn put(&self, name: &str, settings: &Value, done: &str) -> Result {
        self.report(&self.admin.send(Method::PUT, &[PATH, name], &[], Some(settings)).await?, done, name)
    }

    fn report(&self, answer: &Value, done: &str, name: &str) -> Result {
        if self.json {
            return output::json(answer);
        }
        output::note(format_args!("{done} {name}"));
        for key in items(&answer["clearedSecrets"]) {
            output::note(format_args!(
                "the secret in {} was cleared, since the agent has a new address",
                cell(key)
            ));
        }
        Ok(())
    }
}

fn state(agent: &Value) -> String {
    match ["disabled", "paused"].into_iter().find(|flag| agent[flag] == true) {
        Some(flag) => flag.to_owned(),
        None => cell(&agent["health"]),
    }
}

fn written_urls(url: &Value) -> Vec<String> {
    let replicas = url.as_array().map_or(std::slice::from_ref(url), Vec::as_slice);
    replicas.iter().map(|replica| cell(replica.get("url").unwrap_or(replica))).collect()
}

fn read_settings(file: &Path) -> Result<Value> {
    let unusable = |problem: String| Exit::Usage.because(format_args!("{}: {problem}", file.display()));
    let mut bytes = Vec::new();
    let read = match file == Path::new("-") {
        true => std::io::stdin().read_to_end(&mut bytes),
        false => std::fs::File::open(file).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(|error| unusable(error.to_string()))?;
    let text = text::utf8(&bytes).map_err(|why| unusable(format!("it {why}")))?;
    // No TOML begins so.
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| unusable(error.to_string()));
    }
    // The parser's whole message would quote the line, which may have a secret.
    toml::from_str(text).map_err(|error| {
        let line = 1 + text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
        unusable(format!("line {line}: {}", error.message()))
    })
}
