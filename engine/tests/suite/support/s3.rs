//! An S3 server of a test's own, with the bucket `lake`.

use super::{Running, Site, free_port, output, python, script};

/// The program always gets these, so that it never looks for a cloud's own credentials.
pub const S3_LOGIN: [(&str, &str); 2] = [
    ("AWS_ACCESS_KEY_ID", "geosluice"),
    ("AWS_SECRET_ACCESS_KEY", "geosluice-secret"),
];

pub struct S3 {
    pub server: Running,
    pub port: u16,
    site: Site,
}

fn serve(site: &Site, port: u16) -> Running {
    site.serve(
        script("s3").arg(port.to_string()).arg(site.path("data")),
        port,
    )
}

impl S3 {
    pub fn start() -> Self {
        let site = Site::new();
        let port = free_port();
        let s3 = Self {
            server: serve(&site, port),
            port,
            site,
        };
        output(python("lake.py").args(["create", "lake", &s3.endpoint()]));
        s3
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn sink(&self) -> String {
        format!(
            "[sink]\ntype = 'geoparquet'\npath = 's3://lake/ais'\nendpoint = '{}'\n",
            self.endpoint()
        )
    }

    pub fn kill(&mut self) {
        self.server.child.kill().unwrap();
        self.server.child.wait().unwrap();
    }

    pub fn restart(&mut self) {
        self.server = serve(&self.site, self.port);
    }

    /// The sorted ids that pyarrow reads in one folder of the sink, or in all if that is empty.
    pub fn ids(&self, folder: &str) -> Vec<i64> {
        let path = format!("lake/ais/{folder}");
        let printed =
            output(python("lake.py").args(["ids", path.trim_end_matches('/'), &self.endpoint()]));
        serde_json::from_str(&printed).unwrap()
    }
}
