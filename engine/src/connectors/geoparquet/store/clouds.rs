//! Reads a `path` such as `s3://bucket/prefix`, and makes the client of its cloud with that cloud's usual credentials.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use super::aws_keys::ProfileKeys;
use super::credential::check_credential;
use super::objects::ObjectsStore;
use super::{Store, aws_profile};
use crate::error::Result;
use crate::settings::Section;

/// The store puts its own deadline on each call, by the call's size.
const CLIENT_TIMEOUT: &str = "1h";

type Opened = Result<ObjectsStore, Box<dyn std::error::Error>>;

#[derive(Clone, Copy, PartialEq)]
enum Cloud {
    Amazon,
    Google,
    Azure,
}

pub struct CloudLocation<'a> {
    cloud: Cloud,
    bucket: &'a str,
    prefix: &'a str,
    pub endpoint: Option<&'a str>,
    pub region: Option<&'a str>,
}

impl<'a> CloudLocation<'a> {
    /// `None` if the path is that of a folder.
    pub fn parse(path: &'a str) -> Result<Option<Self>, &'static str> {
        let Some((scheme, rest)) = path.split_once("://") else {
            return Ok(None);
        };
        let cloud = match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" => Cloud::Amazon,
            "gs" => Cloud::Google,
            "az" => Cloud::Azure,
            _ => return Err("expected a folder, or a URL that starts with s3://, gs:// or az://"),
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if bucket.is_empty() || !bucket.chars().all(is_allowed) || prefix.contains('?') {
            return Err(
                "the URL must contain only a bucket and a prefix, as in s3://lake/ais. Put a server in \
                 `endpoint`, and credentials in the environment",
            );
        }
        let prefix = prefix.trim_matches('/');
        if object_store::path::Path::parse(prefix).is_err() {
            return Err("no part of the prefix may be empty, `.` or `..`");
        }
        Ok(Some(Self {
            cloud,
            bucket,
            prefix,
            endpoint: None,
            region: None,
        }))
    }

    /// The same text however the path is written. That of a place within this one starts with it.
    pub fn canonical(&self) -> String {
        let endpoint = self.endpoint.unwrap_or_default().trim_end_matches('/');
        let scheme = match self.cloud {
            Cloud::Amazon => "s3",
            Cloud::Google => "gs",
            Cloud::Azure => "az",
        };
        format!(
            "{endpoint} {scheme}://{}/{}",
            self.bucket,
            self.key_prefix()
        )
    }

    fn key_prefix(&self) -> String {
        match self.prefix {
            "" => String::new(),
            prefix => format!("{prefix}/"),
        }
    }

    /// Makes the client, and sends nothing yet.
    pub fn open(&self, section: &Section) -> Result<impl Store + 'static> {
        check_endpoint(self.endpoint).map_err(|why| section.error("endpoint", why))?;
        if self.region.is_some() && self.cloud != Cloud::Amazon {
            return Err(section.error("region", "only an s3:// path has a region"));
        }
        let store = match self.cloud {
            Cloud::Amazon => self.amazon(),
            Cloud::Google => self.google(),
            Cloud::Azure => self.azure(),
        };
        store.map_err(|error| section.error("path", error))
    }

    fn store(
        &self,
        client: impl ObjectStore,
        profile_keys: Option<Arc<ProfileKeys>>,
    ) -> ObjectsStore {
        ObjectsStore {
            client: Box::new(client),
            prefix: self.key_prefix(),
            profile_keys,
        }
    }

    fn amazon(&self) -> Opened {
        use AmazonS3ConfigKey::{
            AccessKeyId, Client, DisableBulkDelete, Endpoint, Region, S3Endpoint, Token,
        };
        let mut builder = aws_profile::complete(AmazonS3Builder::from_env())?;
        if let Some(endpoint) = self.endpoint {
            builder = builder.with_config(S3Endpoint, endpoint);
        }
        if let Some(region) = self.region {
            builder = builder.with_region(region);
        }
        let endpoint = builder
            .get_config_value(&S3Endpoint)
            .or(builder.get_config_value(&Endpoint));
        check_endpoint(endpoint.as_deref())?;
        check_host_part("region", builder.get_config_value(&Region))?;
        for key in [AccessKeyId, Token] {
            check_credential(key.as_ref(), builder.get_config_value(&key))?;
        }
        let mut profile_keys = None;
        if aws_profile::supplies_keys(&builder)? {
            let keys = Arc::new(ProfileKeys::new()?);
            builder = builder.with_credentials(keys.clone());
            profile_keys = Some(keys);
        }
        let builder = builder
            .with_allow_http(is_http(endpoint.as_deref()))
            .with_bucket_name(self.bucket)
            .with_config(DisableBulkDelete, "true")
            .with_config(Client(ClientConfigKey::Timeout), CLIENT_TIMEOUT)
            .with_retry(brief_retries());
        Ok(self.store(builder.build()?, profile_keys))
    }

    fn google(&self) -> Opened {
        use GoogleConfigKey::Client;
        let mut builder = GoogleCloudStorageBuilder::from_env()
            .with_bucket_name(self.bucket)
            .with_config(
                Client(ClientConfigKey::AllowHttp),
                is_http(self.endpoint).to_string(),
            )
            .with_config(Client(ClientConfigKey::Timeout), CLIENT_TIMEOUT)
            .with_retry(brief_retries());
        if let Some(endpoint) = self.endpoint {
            builder = builder.with_base_url(endpoint.trim_end_matches('/'));
        }
        Ok(self.store(builder.build()?, None))
    }

    fn azure(&self) -> Opened {
        let mut builder = MicrosoftAzureBuilder::from_env();
        if let Some(endpoint) = self.endpoint {
            builder = builder.with_endpoint(endpoint.to_owned());
        }
        let endpoint = builder.get_config_value(&AzureConfigKey::Endpoint);
        check_endpoint(endpoint.as_deref())?;
        check_host_part(
            "storage account",
            builder.get_config_value(&AzureConfigKey::AccountName),
        )?;
        check_credential(
            "the Azure token",
            builder.get_config_value(&AzureConfigKey::Token),
        )?;
        let builder = builder
            .with_allow_http(is_http(endpoint.as_deref()))
            .with_container_name(self.bucket)
            .with_config(
                AzureConfigKey::Client(ClientConfigKey::Timeout),
                CLIENT_TIMEOUT,
            )
            .with_retry(brief_retries());
        Ok(self.store(builder.build()?, None))
    }
}

/// The client panics on a request that it cannot build, so what goes into its URLs and headers is checked first.
fn check_endpoint(endpoint: Option<&str>) -> Result<(), &'static str> {
    if endpoint.is_none_or(is_plain_url) {
        return Ok(());
    }
    Err(
        "expected the server's URL without credentials or a query, as in https://minio.example.com:9000",
    )
}

fn check_host_part(what: &str, value: Option<String>) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    match value {
        Some(value) if value.is_empty() || !value.chars().all(is_allowed) => {
            Err(format!("{value:?} is not a valid {what}"))
        }
        _ => Ok(()),
    }
}

fn is_plain_url(text: &str) -> bool {
    if reqwest::Url::parse(text).is_err() {
        return false;
    }
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._:/[]".contains(c);
    let after_scheme = text
        .strip_prefix("http://")
        .or(text.strip_prefix("https://"));
    after_scheme.is_some_and(|rest| !rest.starts_with('/') && rest.chars().all(is_allowed))
}

/// TLS is left out only for a server whose URL says so.
fn is_http(endpoint: Option<&str>) -> bool {
    endpoint.is_some_and(|url| url.starts_with("http://"))
}

/// These bridge a lost packet or a busy server. A longer fault is the lane's to report and retry.
fn brief_retries() -> RetryConfig {
    RetryConfig {
        max_retries: 4,
        retry_timeout: Duration::from_secs(10),
        ..RetryConfig::default()
    }
}
