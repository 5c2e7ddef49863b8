//! A folder, or a bucket of S3, Google Cloud Storage or Azure, that holds the pieces of objects.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::limit::LimitStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use url::Url;

use crate::net::Proxy;
use crate::store::{Object, ObjectId, Result, StoreError};

const CHOICES: &str = "a folder, or an s3://, gs:// or az:// URL";

/// Few retries, so that a waiting client soon learns that the bucket is unavailable. A running task retries by
/// itself.
const BUCKET_RETRIES: usize = 2;
const RETRY_TIME: Duration = Duration::from_secs(3);

/// Limited, since each request uses a file descriptor.
const REQUESTS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub(crate) struct Bucket {
    /// It is recorded with each object, so it must not contain credentials.
    pub url: String,
    client: Arc<dyn ObjectStore>,
    prefix: Key,
    folder: Option<PathBuf>,
}

/// The bucket for new files, and those from earlier settings, since objects stay where they were written. By
/// default files go into the store.
#[derive(Default)]
pub(crate) struct Buckets {
    pub(super) chosen: Option<Bucket>,
    /// By URL.
    opened: Mutex<HashMap<String, Bucket>>,
    proxy: Proxy,
}

impl Buckets {
    pub(crate) fn new(chosen: Option<&str>, proxy: Proxy) -> Result<Self, String> {
        let buckets = Self { proxy, ..Self::default() };
        Ok(Self { chosen: chosen.map(|url| buckets.at(url)).transpose()?, ..buckets })
    }

    pub(super) fn at(&self, url: &str) -> Result<Bucket, String> {
        let mut opened = self.opened.lock();
        if !opened.contains_key(url) {
            opened.insert(url.to_owned(), Bucket::open(url, &self.proxy)?);
        }
        Ok(opened[url].clone())
    }
}

impl Bucket {
    /// The URL for a setting, whose path is relative to `folder`.
    pub(crate) fn url_of(setting: &str, folder: &Path) -> Result<String, String> {
        let invalid = || format!("`files` must be {CHOICES}");
        let url = match setting.split_once("://") {
            Some((scheme, _)) if !matches!(&*scheme.to_ascii_lowercase(), "s3" | "gs" | "az") => {
                return Err(invalid());
            }
            Some(_) => Url::parse(setting).ok().filter(Url::has_host).ok_or_else(invalid)?,
            None if setting.is_empty() => return Err(invalid()),
            None => std::path::absolute(folder.join(setting))
                .ok()
                .and_then(|path| Url::from_file_path(path).ok())
                .ok_or_else(invalid)?,
        };
        if url.authority().contains('@') || url.query().is_some() {
            return Err("`files` takes no credentials and no query; set the cloud's own variables".to_owned());
        }
        Ok(url.as_str().trim_end_matches('/').to_owned())
    }

    /// Takes credentials, region and endpoint from the cloud's usual variables. It makes no request yet.
    fn open(url: &str, proxy: &Proxy) -> Result<Self, String> {
        let open = || -> Result<Self, Box<dyn std::error::Error>> {
            let retry =
                RetryConfig { max_retries: BUCKET_RETRIES, retry_timeout: RETRY_TIME, ..Default::default() };
            let parsed = Url::parse(url)?;
            let folder = parsed.to_file_path().ok().filter(|_| parsed.scheme() == "file");
            let client: Arc<dyn ObjectStore> = match (parsed.scheme(), &folder) {
                (_, Some(folder)) => {
                    Arc::new(LocalFileSystem::new_with_prefix(private_folder(folder)?)?.with_fsync(true))
                }
                ("s3", _) => {
                    let builder = AmazonS3Builder::from_env().with_url(url).with_retry(retry);
                    let set = |it: AmazonS3Builder, (key, value)| {
                        it.with_config(AmazonS3ConfigKey::Client(key), value)
                    };
                    Arc::new(proxy_options(proxy).fold(builder, set).build()?)
                }
                ("gs", _) => {
                    let builder = GoogleCloudStorageBuilder::from_env().with_url(url).with_retry(retry);
                    let set = |it: GoogleCloudStorageBuilder, (key, value)| {
                        it.with_config(GoogleConfigKey::Client(key), value)
                    };
                    Arc::new(proxy_options(proxy).fold(builder, set).build()?)
                }
                _ => {
                    let builder = MicrosoftAzureBuilder::from_env().with_url(url).with_retry(retry);
                    let set = |it: MicrosoftAzureBuilder, (key, value)| {
                        it.with_config(AzureConfigKey::Client(key), value)
                    };
                    Arc::new(proxy_options(proxy).fold(builder, set).build()?)
                }
            };
            let prefix = if folder.is_some() { Key::default() } else { Key::from_url_path(parsed.path())? };
            let client = Arc::new(LimitStore::new(client, REQUESTS_AT_ONCE));
            Ok(Self { url: url.to_owned(), client, prefix, folder })
        };
        open().map_err(|error| format!("cannot use {url} for files: {error}"))
    }

    pub(super) async fn put(&self, id: ObjectId, number: u32, bytes: Bytes) -> Result<()> {
        self.client
            .put(&self.key(id, number), bytes.into())
            .await
            .map(drop)
            .map_err(|error| self.unavailable(&error))
    }

    pub(super) async fn get(&self, id: ObjectId, number: u32, range: Range<usize>) -> Result<Option<Bytes>> {
        let range = range.start as u64..range.end as u64;
        self.found(self.client.get_range(&self.key(id, number), range).await)
    }

    /// Checking the first piece is enough, since deletion starts there.
    pub(super) async fn has(&self, id: ObjectId) -> Result<bool> {
        Ok(self.found(self.client.head(&self.key(id, 0)).await)?.is_some())
    }

    /// Deletes by name and never lists, so nothing else in the bucket is at risk.
    pub(super) async fn delete(&self, object: &Object) -> Result<()> {
        for key in (0..object.pieces).map(|number| self.key(object.id, number)) {
            if let Some(folder) = &self.folder {
                // A crash during a write leaves this temporary file, which `object_store` does not let us address.
                let _ = tokio::fs::remove_file(folder.join(format!("{key}#1"))).await;
            }
            match self.client.delete(&key).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(self.unavailable(&error)),
            }
        }
        Ok(())
    }

    fn found<T>(&self, result: object_store::Result<T>) -> Result<Option<T>> {
        match result {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            result => result.map(Some).map_err(|error| self.unavailable(&error)),
        }
    }

    fn key(&self, id: ObjectId, number: u32) -> Key {
        self.prefix.clone().join(format!("{id}.{number}"))
    }

    fn unavailable(&self, error: &object_store::Error) -> StoreError {
        StoreError::Unavailable(format!("its files at {}: {error}", self.url))
    }
}

fn proxy_options(proxy: &Proxy) -> impl Iterator<Item = (ClientConfigKey, &str)> {
    let options =
        |(url, direct)| [(ClientConfigKey::ProxyUrl, url), (ClientConfigKey::ProxyExcludes, direct)];
    proxy.settings().into_iter().flat_map(options)
}

fn private_folder(path: &Path) -> std::io::Result<&Path> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map(|()| path)
}
