//! Reads the keys, region and endpoint of a profile from AWS's shared files, which object_store does not look at.

use std::collections::BTreeMap;
use std::path::PathBuf;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use crate::settings::read_text;

/// Each setting of a profile, with the client's name for it.
const CREDENTIALS: [(&str, Key); 3] = [
    ("aws_access_key_id", Key::AccessKeyId),
    ("aws_secret_access_key", Key::SecretAccessKey),
    ("aws_session_token", Key::Token),
];
const OTHER_SETTINGS: [(&str, Key); 2] = [("region", Key::Region), ("endpoint_url", Key::Endpoint)];
/// Settings by which a profile gets its keys elsewhere. Passing over them would log in as someone else.
const UNSUPPORTED: [&str; 4] = [
    "role_arn",
    "sso_session",
    "sso_start_url",
    "credential_process",
];

/// Adds what the environment's variables have left open.
pub fn complete(mut builder: AmazonS3Builder) -> Result<AmazonS3Builder, String> {
    let stated_name = std::env::var("AWS_PROFILE")
        .ok()
        .filter(|name| !name.is_empty());
    let name = stated_name.as_deref().unwrap_or("default");
    let mut profile = BTreeMap::new();
    for (variable, usual_file) in [
        ("AWS_CONFIG_FILE", ".aws/config"),
        ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ] {
        let usual_path = std::env::home_dir().map(|home| home.join(usual_file));
        let path = std::env::var_os(variable).map(PathBuf::from).or(usual_path);
        if let Some(path) = path.filter(|path| path.exists()) {
            let text = read_text(&path).map_err(|error| error.to_string())?;
            profile.extend(settings_of(name, &text));
        }
    }

    let mut wanted = OTHER_SETTINGS.to_vec();
    let is_set = |key| builder.get_config_value(&key).is_some();
    if !is_set(Key::AccessKeyId) && !is_set(Key::WebIdentityTokenFile) {
        if stated_name.is_some() && profile.is_empty() {
            return Err(format!(
                "AWS's config and credentials files have no profile `{name}`"
            ));
        }
        if let Some(setting) = UNSUPPORTED
            .iter()
            .find(|setting| profile.contains_key(**setting))
        {
            return Err(format!(
                "the AWS profile `{name}` has `{setting}`, which is not supported; give the process keys or a role of its own"
            ));
        }
        wanted.extend(CREDENTIALS);
    }
    for (setting, key) in wanted {
        if let Some(value) = profile.get(setting)
            && builder.get_config_value(&key).is_none()
        {
            builder = builder.with_config(key, value);
        }
    }
    Ok(builder)
}

/// A profile's section is `[name]` or `[profile name]`.
fn settings_of(profile: &str, text: &str) -> BTreeMap<String, String> {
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
