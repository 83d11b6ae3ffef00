//! Which servers are trusted.
//!
//! `rustls-platform-verifier` would not do here: on Linux it takes `SSL_CERT_FILE` in place of the
//! system's roots, and elsewhere it reads neither variable.

use crate::settings::environment;
use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs};
use rustls_native_certs::{CertificateResult, load_certs_from_paths, load_native_certs};
use std::{
    env,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

const FILE_VARIABLE: &str = "SSL_CERT_FILE";
const DIRECTORY_VARIABLE: &str = "SSL_CERT_DIR";

/// Loaded at the first HTTPS request, since reading the roots takes longer than a plain request.
pub static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    for found in find_roots() {
        for error in &found.errors {
            tracing::info!("a root certificate was not loaded: {error}");
        }
        roots.add_parsable_certificates(found.certs);
    }
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder =
        builder.with_safe_default_protocol_versions().expect("the provider supports the default versions");
    Arc::new(builder.with_root_certificates(roots).with_no_client_auth())
});

/// The file adds to the system's roots, and the directories replace them.
fn find_roots() -> Vec<CertificateResult> {
    if env::var_os(FILE_VARIABLE).is_none() && env::var_os(DIRECTORY_VARIABLE).is_none() {
        return vec![load_native_certs()];
    }
    let directories: Vec<PathBuf> = match environment::path(DIRECTORY_VARIABLE) {
        Some(list) => env::split_paths(&list).collect(),
        None => openssl_probe::candidate_cert_dirs().map(Path::to_owned).collect(),
    };
    let mut found = vec![load_certs_from_paths(environment::path(FILE_VARIABLE).as_deref(), None)];
    found.extend(directories.iter().map(|directory| load_certs_from_paths(None, Some(directory))));
    found
}
