//! The certificate with which both ports speak TLS.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::error::Error;

/// The PEM files with which the daemon serves TLS.
pub struct Certificate {
    /// The certificate chain, which begins with the daemon's own certificate.
    pub chain: PathBuf,
    /// The certificate's private key, which must not have a password.
    pub key: PathBuf,
}

impl Certificate {
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        let failed = |path: &Path, cause: String| Error::Tls { path: path.to_owned(), cause };
        // The PEM parser's own message is left out, as it may quote the private key.
        let unreadable = |path, what: &str, error| match error {
            pem::Error::Io(cause) => failed(path, cause.to_string()),
            _ => failed(path, format!("it holds no {what} in PEM, without a password")),
        };
        let chain = CertificateDer::pem_file_iter(&self.chain)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(
                |chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) },
            )
            .map_err(|error| unreadable(&self.chain, "certificate", error))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(|error| unreadable(&self.key, "private key", error))?;
        #[expect(deprecated, reason = "it is the provider of the whole program")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|cause| match cause {
            rustls::Error::InconsistentKeys(_) => {
                failed(&self.key, format!("it is not the key of {}", self.chain.display()))
            }
            _ => failed(&self.key, cause.to_string()),
        })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}
