//! Signs each request to S3 with the keys that an AWS profile has at that moment, so that they can be rotated.

use std::fmt;
use std::sync::Arc;

use object_store::CredentialProvider;
use object_store::aws::AwsCredential;

use super::aws_profile;
use crate::error::{Error, Result};
use crate::settings::Rotating;

pub struct ProfileKeys(pub Rotating<Arc<AwsCredential>>);

impl ProfileKeys {
    pub fn new() -> Result<Self> {
        let read = || aws_profile::keys().map(Arc::new).map_err(Error::Config);
        Ok(Self(Rotating::new(true, read)?))
    }
}

impl fmt::Debug for ProfileKeys {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("ProfileKeys")
    }
}

#[async_trait::async_trait]
impl CredentialProvider for ProfileKeys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        Ok(self.0.current())
    }
}
