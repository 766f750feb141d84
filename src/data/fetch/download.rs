//! Downloading a file that must have a given git blob id.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sha1::{Digest, Sha1};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::data::disk::compression::decompressed;
use crate::files;

/// Several times the largest known file.
const LARGEST_DOWNLOAD: u64 = 256 << 20;

fn blob_id(content: &[u8]) -> String {
    hex::encode(
        Sha1::new().chain_update(format!("blob {}\0", content.len())).chain_update(content).finalize(),
    )
}

pub fn blob_id_of(path: &Path) -> Result<String> {
    let mut content = Vec::new();
    decompressed(path)
        .and_then(|mut bytes| bytes.read_to_end(&mut content))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(blob_id(&content))
}

/// Writes `destination` only if what arrives is the published file. That may be a `member` of a zip archive.
pub fn verified(address: &str, member: Option<&str>, published: &str, destination: &Path) -> Result<()> {
    // The system's roots include a company's own, and those of SSL_CERT_FILE.
    let trust = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let agent = Agent::config_builder().tls_config(trust).build().new_agent();
    let seconds = |count| Some(Duration::from_secs(count));
    let request = agent.get(address).config().timeout_connect(seconds(15)).timeout_recv_response(seconds(30));
    let mut response = request.timeout_recv_body(seconds(1800)).build().call()?;
    let mut content = response.body_mut().with_config().limit(LARGEST_DOWNLOAD).read_to_vec()?;
    if let Some(member) = member {
        let mut archive = zip::ZipArchive::new(std::io::Cursor::new(std::mem::take(&mut content)))?;
        archive.by_name(member)?.take(LARGEST_DOWNLOAD).read_to_end(&mut content)?;
    }
    let found = blob_id(&content);
    ensure!(
        found == published,
        "the download differs from the published file, and was refused: its git blob id is {found}, not {published}"
    );
    files::write(destination, &content)?;
    files::write(&marker(destination), published.as_bytes())
}

/// Whether repro downloaded the file. If it differs now it is damaged, and not a user's own version.
pub fn was_downloaded(path: &Path) -> bool {
    let time = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    time(&marker(path)) >= time(path)
}

fn marker(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.downloaded", path.file_name().unwrap_or_default().display()))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// What `git hash-object` prints for "hello\n".
    const HELLO: &str = "ce013625030ba8dba906f756967f9e9ca394464a";

    fn serve_once(body: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}/file", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        });
        address
    }

    #[test]
    fn a_download_is_kept_only_if_it_is_the_published_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let refusal = verified(&serve_once("hullo\n"), None, HELLO, &path).unwrap_err();
        assert!(refusal.to_string().contains("differs from the published file"), "{refusal}");
        assert!(!path.exists());
        verified(&serve_once("hello\n"), None, HELLO, &path).unwrap();
        assert_eq!(blob_id_of(&path).unwrap(), HELLO);
        assert!(was_downloaded(&path) && !was_downloaded(folder.path()));
    }
}
