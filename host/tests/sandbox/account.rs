//! The fake storage account on loopback, with a way to hold back or refuse chosen requests.

use azconn::{Config, Connection, Host, Sandbox, Settings};
use azconn_fake::{ACCOUNT, Endpoint, KEY, Message, Service};
use bytes::Bytes;
use http::{Request, Response};
use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

pub const QUEUE: &str = "orders";
pub const CONTAINER: &str = "box";

/// What to do with the next requests of one method.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// Until [`Account::let_go`].
    Hold,
    Refuse(u16),
}

#[derive(Clone)]
pub struct Account {
    state: Arc<Mutex<State>>,
    pub settings: Settings,
}

pub struct State {
    pub service: Service,
    pub open_sockets: usize,
    /// Requests that are being held back now.
    pub held: usize,
    /// A method, what to do with it, and how many more times.
    rule: Option<(&'static str, Rule, usize)>,
}

impl Account {
    /// With `messages` numbered messages in [`QUEUE`], and the object `hello` in [`CONTAINER`].
    pub fn with(messages: usize) -> Self {
        let mut service = Service::new(1);
        service.queues.entry(QUEUE.to_owned()).or_default();
        for number in 0..messages {
            service.put_message(now(), QUEUE, &number.to_string());
        }
        service.put_blob(now(), CONTAINER, "hello", "hello");
        let state = Arc::new(Mutex::new(State { service, open_sockets: 0, held: 0, rule: None }));
        let config = Config {
            account: Some(ACCOUNT.into()),
            key: Some(KEY.into()),
            queue_endpoint: Some(listen(&state, Endpoint::Queue)),
            blob_endpoint: Some(listen(&state, Endpoint::Blob)),
            dfs_endpoint: Some(listen(&state, Endpoint::Dfs)),
            container: Some(CONTAINER.into()),
            ..Config::default()
        };
        Self { state, settings: Settings { config, proxy: Some("none".to_owned()) } }
    }

    pub fn connect(&self) -> Connection {
        self.connect_in(&Sandbox::default())
    }

    pub fn connect_in(&self, sandbox: &Sandbox) -> Connection {
        Host::new().unwrap().connect(&self.settings, sandbox).unwrap()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn set_rule(&self, method: &'static str, rule: Rule, times: usize) {
        self.state().rule = Some((method, rule, times));
    }

    pub fn let_go(&self) {
        self.state().rule = None;
    }

    pub fn messages(&self, queue: &str) -> Vec<Message> {
        let state = self.state();
        state.service.queues.get(queue).into_iter().flat_map(|queue| queue.messages(now())).cloned().collect()
    }

    /// How many of [`QUEUE`]'s messages another consumer could take now.
    pub fn visible(&self) -> usize {
        self.messages(QUEUE).iter().filter(|message| message.visible <= now()).count()
    }
}

pub fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(30), "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

fn listen(state: &Arc<Mutex<State>>, endpoint: Endpoint) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/{ACCOUNT}", listener.local_addr().unwrap());
    let state = state.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let state = state.clone();
            state.lock().unwrap().open_sockets += 1;
            thread::spawn(move || {
                let _ = serve(&client, &state, endpoint);
                state.lock().unwrap().open_sockets -= 1;
            });
        }
    });
    url
}

fn serve(mut client: &TcpStream, state: &Mutex<State>, endpoint: Endpoint) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    while let Some(request) = read_request(&mut reader)? {
        let response = match apply_rule(state, request.method().as_str()) {
            Some(status) => Response::builder().status(status).body(Bytes::new()).unwrap(),
            None => state.lock().unwrap().service.handle(now(), endpoint, &request),
        };
        let mut head = format!("HTTP/1.1 {}\r\n", response.status());
        for (name, value) in response.headers() {
            head += &format!("{name}: {}\r\n", value.to_str().unwrap());
        }
        if !response.headers().contains_key("content-length") {
            head += &format!("content-length: {}\r\n", response.body().len());
        }
        client.write_all(&[head.as_bytes(), b"\r\n", response.body()].concat())?;
    }
    Ok(())
}

/// Waits if the request is to be held, and gives the status if it is to be refused.
fn apply_rule(state: &Mutex<State>, method: &str) -> Option<u16> {
    let rule = match &mut state.lock().unwrap().rule {
        Some((ruled, rule, times @ 1..)) if *ruled == method => {
            *times -= 1;
            *rule
        }
        _ => return None,
    };
    if let Rule::Refuse(status) = rule {
        return Some(status);
    }
    state.lock().unwrap().held += 1;
    while state.lock().unwrap().rule.is_some() {
        thread::sleep(Duration::from_millis(5));
    }
    state.lock().unwrap().held -= 1;
    None
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Option<Request<Bytes>>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).unwrap();
    let mut request = Request::builder().method(parsed.method.unwrap()).uri(parsed.path.unwrap());
    let mut body = Vec::new();
    for header in parsed.headers {
        request = request.header(header.name, header.value);
        if header.name.eq_ignore_ascii_case("content-length") {
            reader.take(String::from_utf8_lossy(header.value).parse().unwrap()).read_to_end(&mut body)?;
        }
    }
    Ok(Some(request.body(body.into()).unwrap()))
}
