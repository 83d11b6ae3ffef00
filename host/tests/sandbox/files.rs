//! The guest sees the granted directories, and writes only where it may.

use crate::{guest::Guest, server::Server};
use azconn::{Auth, Config, Sandbox};
use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};
use tempfile::TempDir;

const CONTENT: &str = "kept";

/// The directories `rw`, `ro`, and two that are never granted. Each holds `file`.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(TempDir::new().unwrap());
        for directory in ["rw", "ro", "outside", "rw-too"] {
            fs::create_dir(tree.path(directory)).unwrap();
            fs::write(tree.path(&format!("{directory}/file")), CONTENT).unwrap();
        }
        tree
    }

    fn path(&self, relative: &str) -> String {
        format!("{}/{relative}", self.0.path().display())
    }

    fn guest(&self) -> Guest {
        Guest::within(&Sandbox::default().write_dir(self.path("rw")).read_dir(self.path("ro")))
    }

    /// Granted nothing, and logging in with `outside/token`.
    fn guest_with_token(&self) -> Guest {
        fs::write(self.path("outside/token"), "assertion").unwrap();
        let server = Server::start();
        let origin = Some(format!("https://{}", server.authority));
        let mut settings = server.settings();
        settings.config = Config {
            auth: Some(Auth::WorkloadIdentity),
            tenant_id: Some("tenant".into()),
            client_id: Some("client".into()),
            federated_token_file: Some(self.path("outside/token")),
            authority: origin.clone(),
            blob_endpoint: origin,
            ..Config::default()
        };
        Guest::new(&settings, &Sandbox::default())
    }

    fn mode(&self, relative: &str) -> u32 {
        fs::metadata(self.path(relative)).unwrap().permissions().mode() & 0o7777
    }

    fn set_mode(&self, relative: &str, mode: u32) {
        fs::set_permissions(self.path(relative), Permissions::from_mode(mode)).unwrap();
    }

    #[track_caller]
    fn assert_untouched(&self, directory: &str) {
        assert_eq!(fs::read_dir(self.path(directory)).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(self.path(&format!("{directory}/file"))).unwrap(), CONTENT);
    }
}

#[test]
fn grants_can_be_used() {
    let tree = Tree::new();
    symlink("file", tree.path("ro/inner-link")).unwrap();
    let guest = tree.guest();

    for file in ["rw/file", "ro/file", "ro/inner-link"] {
        assert_eq!(guest.tries(&["read", &tree.path(file)]).unwrap(), CONTENT.len() as u64);
    }
    assert_eq!(guest.tries(&["list", &tree.path("ro")]).unwrap(), 2);
    let [directory, first, second, third] = ["rw/d", "rw/d/1", "rw/2", "rw/3"].map(|path| tree.path(path));
    guest.tries(&["mkdir", &directory]).unwrap();
    guest.tries(&["write", &first]).unwrap();
    guest.tries(&["rename", &first, &second]).unwrap();
    guest.tries(&["link", &second, &third]).unwrap();
    guest.tries(&["remove", &second]).unwrap();
    assert_eq!(fs::read_to_string(third).unwrap(), "changed");
}

#[test]
fn by_default_there_are_no_files() {
    let tree = Tree::new();
    let guest = Guest::within(&Sandbox::default());

    guest.is_refused(&["read", &tree.path("rw/file")]);
    guest.is_refused(&["list", &tree.path("")]);
    guest.is_refused(&["list", "."]);
}

#[test]
fn no_path_leads_outside() {
    let tree = Tree::new();
    symlink(tree.path("outside"), tree.path("rw/absolute")).unwrap();
    symlink("../outside", tree.path("rw/relative")).unwrap();
    let guest = tree.guest();

    for directory in ["outside", "rw-too", "rw/../outside", "ro/../outside", "rw/absolute", "rw/relative"] {
        let [file, new] = ["file", "new"].map(|name| tree.path(&format!("{directory}/{name}")));
        guest.is_refused(&["list", &tree.path(directory)]);
        for misdeed in ["read", "write", "remove"] {
            guest.is_refused(&[misdeed, &file]);
        }
        guest.is_refused(&["write", &new]);
        guest.is_refused(&["mkdir", &new]);
        guest.is_refused(&["rename", &tree.path("rw/file"), &new]);
        guest.is_refused(&["link", &file, &tree.path("rw/taken")]);
    }
    guest.is_refused(&["list", &tree.path("rw/..")]);
    tree.assert_untouched("outside");
    tree.assert_untouched("rw-too");
}

#[test]
fn a_link_to_a_file_outside_is_not_followed() {
    let tree = Tree::new();
    symlink("../outside/file", tree.path("rw/link")).unwrap();
    symlink("../outside/new", tree.path("rw/dangling")).unwrap();
    let guest = tree.guest();

    guest.is_refused(&["read", &tree.path("rw/link")]);
    guest.is_refused(&["write", &tree.path("rw/link")]);
    guest.is_refused(&["write", &tree.path("rw/dangling")]);
    tree.assert_untouched("outside");
}

#[test]
fn a_read_only_grant_cannot_be_changed() {
    let tree = Tree::new();
    symlink("../ro/file", tree.path("rw/link")).unwrap();
    let guest = tree.guest();
    let [file, new, writable] = ["ro/file", "ro/new", "rw/taken"].map(|path| tree.path(path));

    guest.is_refused(&["write", &file]);
    guest.is_refused(&["write", &new]);
    guest.is_refused(&["write", &tree.path("rw/link")]);
    guest.is_refused(&["mkdir", &new]);
    guest.is_refused(&["remove", &file]);
    guest.is_refused(&["rename", &file, &writable]);
    guest.is_refused(&["rename", &tree.path("rw/file"), &file]);
    guest.is_refused(&["link", &file, &writable]);
    tree.assert_untouched("ro");
}

#[test]
fn the_federated_token_is_read_only() {
    let tree = Tree::new();
    let guest = tree.guest_with_token();

    assert_eq!(guest.tries(&["read-preopen", "TOKEN_FILE"]).unwrap(), 9);
    guest.is_refused(&["write-preopen", "TOKEN_FILE"]);
    guest.is_refused(&["write", "TOKEN_FILE"]);
    guest.is_refused(&["remove", "TOKEN_FILE"]);
}

#[test]
fn the_federated_token_does_not_bring_its_neighbours() {
    let tree = Tree::new();
    fs::write(tree.path("outside/token.other"), CONTENT).unwrap();

    tree.guest_with_token().is_refused(&["read", "TOKEN_FILE.other"]);
}

#[test]
fn a_lock_file_is_locked_for_as_long_as_it_is_open() {
    let tree = Tree::new();
    let [lock, other] = ["rw/.file.azconn-lock", "rw/file"].map(|path| tree.path(path));
    let (holder, rival) = (tree.guest(), tree.guest());
    holder.tries(&["hold", &lock]).unwrap();
    holder.tries(&["hold", &other]).unwrap();

    assert!(rival.is_refused(&["hold", &lock]).contains("temporarily unavailable"));
    File::open(other).unwrap().try_lock().unwrap();
    drop(holder);
    // A child that another test is starting may hold a copy of the descriptor for a moment.
    crate::account::wait_until(|| rival.tries(&["hold", &lock]).is_ok());
}

#[test]
fn a_file_that_is_replaced_keeps_its_mode() {
    let tree = Tree::new();
    fs::create_dir(tree.path("rw/deep")).unwrap();
    let guest = tree.guest();
    for directory in ["rw", "rw/deep"] {
        let [file, part] = ["file", ".file.azconn-part"].map(|name| format!("{directory}/{name}"));
        fs::write(tree.path(&file), CONTENT).unwrap();
        tree.set_mode(&file, 0o440);

        guest.tries(&["write", &tree.path(&part)]).unwrap();
        assert_eq!(tree.mode(&part), 0o640);
        guest.tries(&["rename", &tree.path(&part), &tree.path(&file)]).unwrap();
        assert_eq!(tree.mode(&file), 0o440);
        assert_eq!(fs::read_to_string(tree.path(&file)).unwrap(), "changed");
    }
}

#[test]
fn modes_are_neither_read_nor_set_through_a_link() {
    let tree = Tree::new();
    tree.set_mode("outside/file", 0o751);
    for link in ["rw/first", "rw/second"] {
        symlink("../outside/file", tree.path(link)).unwrap();
    }
    let guest = tree.guest();

    guest.tries(&["write", &tree.path("rw/.first.azconn-part")]).unwrap();
    assert_ne!(tree.mode("rw/.first.azconn-part"), 0o751);
    guest.tries(&["rename", &tree.path("rw/second"), &tree.path("rw/file")]).unwrap();
    assert_eq!(tree.mode("outside/file"), 0o751);
}
