use super::Choice;
use crate::queue::Codec;
use azconn_wit::Encoding;
use std::time::Duration;

fn accepts(condition: &str, body: &str) -> bool {
    let choice = Choice::new(Some(&[condition.to_owned()]), None, None).unwrap().unwrap();
    choice.accepts(body, &Codec::new(None, None).unwrap(), Duration::ZERO)
}

#[test]
fn conditions_follow_a_path_and_compare_values() {
    let body = r#"{"a":{"b":"x y","n":7.0,"s":"007","t":true,"l":[{"k":"v"}],"d.t":"","id":12345678901234567890123}}"#;
    let holding = [
        "a.b=x y",
        " .a.b == x y ",
        "$.a.b=\"x y\"",
        "a.n=7",
        "a.s=007",
        "a.t=true",
        "a.l.0.k=v",
        "a.l[0].k=v",
        "a.d\\.t=\"\"",
        "a.id=12345678901234567890123",
        "a.b!=x",
        "a.missing!=x",
        "a.b~^x\\s",
        "a.n~^7",
    ];
    let failing = [
        "a.b=x",
        "a.b=X Y",
        "a.n=\"7\"",
        "a.s=7",
        "a.l.1.k=v",
        "a.id=12345678901234567890124",
        "a.missing=x",
        "a.b!=x y",
        "a.missing~.*",
        "a.b.c=x",
    ];
    for condition in holding {
        assert!(accepts(condition, body), "{condition}");
    }
    for condition in failing {
        assert!(!accepts(condition, body), "{condition}");
    }
}

#[test]
fn nothing_holds_of_a_body_that_is_not_json() {
    for body in ["", "a=x", r#"{"a":"x"} and more"#, &"[".repeat(60_000)] {
        assert!(!accepts("a=x", body) && !accepts("a!=y", body), "{body:.20}");
    }
    assert!(accepts("a=x", "\u{feff}{\"a\":\"x\"}"));
}

#[test]
fn a_malformed_expression_is_refused() {
    for condition in
        ["a", "=x", "a..b=x", "a>5", "a!~x", "a=", "a!=", "a~", "a~(", "a~(x{999}){999}", "a~(x)\\1"]
    {
        assert!(Choice::new(Some(&[condition.to_owned()]), None, None).is_err(), "{condition}");
    }
}

#[test]
fn a_pattern_sees_the_decoded_body_and_all_tests_must_hold() {
    let choice = Choice::new(None, Some("^h(i+)+$"), Some(60)).unwrap().unwrap();
    let base64 = Codec::new(Some(Encoding::Base64), None).unwrap();
    let accepts = |stored: &str, seconds| choice.accepts(stored, &base64, Duration::from_secs(seconds));
    assert!(accepts("aGk=", 60));
    assert!(!accepts("aGk=", 59) && !accepts("hi!", 60));
    // A matcher that backtracks would never finish this one.
    assert!(!accepts(&format!("aGlp{}IQ==", "aWlp".repeat(10_000)), 60));
}
