//! Reads the keys, region and endpoint of a profile from AWS's shared files, which object_store does not look at.

use std::collections::BTreeMap;
use std::path::PathBuf;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};

use super::credential::check_credential;
use crate::settings::read_text;

/// Each setting of a profile beside its keys, with the client's name for it.
const OTHER_SETTINGS: [(&str, Key); 2] = [("region", Key::Region), ("endpoint_url", Key::Endpoint)];
/// Settings by which a profile gets its keys elsewhere. Passing over them would log in as someone else.
const UNSUPPORTED: [&str; 4] = [
    "role_arn",
    "sso_session",
    "sso_start_url",
    "credential_process",
];

type Profile = BTreeMap<String, String>;

fn stated_name() -> Option<String> {
    std::env::var("AWS_PROFILE")
        .ok()
        .filter(|name| !name.is_empty())
}

fn name() -> String {
    stated_name().unwrap_or("default".into())
}

fn read() -> Result<Profile, String> {
    let mut profile = Profile::new();
    for (variable, usual_file) in [
        ("AWS_CONFIG_FILE", ".aws/config"),
        ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ] {
        let usual_path = std::env::home_dir().map(|home| home.join(usual_file));
        let path = std::env::var_os(variable).map(PathBuf::from).or(usual_path);
        if let Some(path) = path.filter(|path| path.exists()) {
            let text = read_text(&path).map_err(|error| error.to_string())?;
            profile.extend(settings_of(&name(), &text));
        }
    }
    Ok(profile)
}

/// Adds the region and the endpoint, unless the environment's variables have set them.
pub fn complete(mut builder: AmazonS3Builder) -> Result<AmazonS3Builder, String> {
    let profile = read()?;
    for (setting, key) in OTHER_SETTINGS {
        if let Some(value) = profile.get(setting)
            && builder.get_config_value(&key).is_none()
        {
            builder = builder.with_config(key, value);
        }
    }
    Ok(builder)
}

/// Whether to log in with the profile's keys. Those in the environment's variables come first.
pub fn supplies_keys(builder: &AmazonS3Builder) -> Result<bool, String> {
    let is_set = |key| builder.get_config_value(&key).is_some();
    if is_set(Key::AccessKeyId) || is_set(Key::WebIdentityTokenFile) {
        return Ok(false);
    }
    let name = name();
    let profile = read()?;
    if stated_name().is_some() && profile.is_empty() {
        return Err(format!(
            "the AWS config and credentials files contain no profile `{name}`"
        ));
    }
    if let Some(setting) = UNSUPPORTED
        .iter()
        .find(|setting| profile.contains_key(**setting))
    {
        return Err(format!(
            "the AWS profile `{name}` uses `{setting}`, which is not supported; give the process its own access keys or role"
        ));
    }
    Ok(profile.contains_key("aws_access_key_id") || profile.contains_key("aws_secret_access_key"))
}

/// The keys that the profile has now.
pub fn keys() -> Result<AwsCredential, String> {
    let mut profile = read()?;
    let token = profile.remove("aws_session_token");
    let key_id = profile.remove("aws_access_key_id");
    check_credential("aws_session_token", token.clone())?;
    check_credential("aws_access_key_id", key_id.clone())?;
    let secret_key = profile.remove("aws_secret_access_key");
    let secret_key = secret_key.or_else(|| std::env::var("AWS_SECRET_ACCESS_KEY").ok());
    let (Some(key_id), Some(secret_key)) = (key_id, secret_key) else {
        return Err(format!(
            "the AWS profile `{}` needs both aws_access_key_id and aws_secret_access_key",
            name()
        ));
    };
    Ok(AwsCredential {
        key_id,
        secret_key,
        token,
    })
}

/// A profile's section is `[name]` or `[profile name]`.
fn settings_of(profile: &str, text: &str) -> Profile {
    let mut settings = BTreeMap::new();
    let mut is_within = false;
    for line in text.lines().map(str::trim) {
        if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_within = section.strip_prefix("profile ").unwrap_or(section).trim() == profile;
        } else if is_within && let Some((key, value)) = line.split_once('=') {
            settings.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
        }
    }
    settings
}
