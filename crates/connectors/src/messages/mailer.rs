//! The SMTP server that the operator set up, and handing it an email.

use std::{error::Error, fmt, fs, net::IpAddr};

use base64::{Engine, prelude::BASE64_STANDARD};
use lettre::{
    Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    address::Envelope,
    message::{
        Mailbox, MultiPart,
        header::{HeaderName, HeaderValue},
    },
    transport::smtp::{
        self,
        authentication::Credentials,
        client::{Certificate, Tls, TlsParameters},
        extension::ClientId,
        response::Category,
    },
};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Failure, Message, Retry, email, message::line};

const MOST_ADDRESSES: usize = 50;
const URL_FORM: &str = "The SMTP URL must look like smtps://user:password@host or smtp://host:587?tls=required, \
    with special characters in the user and password percent-encoded.";

/// Addresses separated by commas, semicolons or lines, each kept once. Of `Name <address>`, the address is kept.
pub fn check_addresses(text: &str) -> Result<Vec<String>, String> {
    let mut addresses: Vec<String> = Vec::new();
    for given in text.split([',', ';', '\n', '\r']).map(str::trim).filter(|given| !given.is_empty()) {
        let address = mailbox(given)?.email.to_string();
        if !addresses.iter().any(|known| known.eq_ignore_ascii_case(&address)) {
            addresses.push(address);
        }
        if addresses.len() > MOST_ADDRESSES {
            return Err(format!("Give at most {MOST_ADDRESSES} addresses, or a mailing list."));
        }
    }
    if addresses.is_empty() { Err("Give at least one email address.".to_owned()) } else { Ok(addresses) }
}

fn mailbox(text: &str) -> Result<Mailbox, String> {
    text.parse().map_err(|_| format!("`{}` is not an email address.", line(text, 80)))
}

#[derive(Clone)]
pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    password: Option<String>,
}

impl fmt::Debug for Mailer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Mailer").field("from", &self.from.to_string()).finish_non_exhaustive()
    }
}

impl Mailer {
    /// `smtps://` is TLS from the start, and `smtp://…?tls=required` is STARTTLS, which a password implies unless the
    /// host is loopback. `ca=FILE` trusts a private certificate authority too.
    pub fn new(smtp_url: &str, from: &str) -> Result<Self, String> {
        let mut from = mailbox(from.trim())?;
        from.name.get_or_insert_with(|| "Tidemark".to_owned());

        let url = Url::parse(smtp_url.trim()).map_err(|_| URL_FORM)?;
        // A password with a bare `/` or `#` spills into the path or fragment.
        let is_whole = matches!(url.path(), "" | "/") && url.fragment().is_none();
        let host = url.host_str().filter(|_| is_whole).ok_or(URL_FORM)?.trim_matches(['[', ']']);
        let (tls, usual_port) = encryption(&url, host)?;
        let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host)
            .port(url.port().unwrap_or(usual_port))
            .tls(tls);
        // Some relays turn away the default greeting, `[127.0.0.1]`.
        if from.email.domain().is_ascii() {
            transport = transport.hello_name(ClientId::Domain(from.email.domain().to_owned()));
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let password = url.password().map(decode);
        match (url.username(), &password) {
            ("", None) => {}
            ("", Some(_)) | (_, None) => {
                return Err("The SMTP URL needs both a user and a password, or neither.".into());
            }
            (user, Some(password)) => {
                transport = transport.credentials(Credentials::new(decode(user), password.clone()))
            }
        }
        Ok(Self { transport: transport.build(), from, password })
    }

    pub(super) async fn send(&self, addresses: &[String], message: &Message) -> Result<(), Failure> {
        let email = self.compose(addresses, message).map_err(Failure::never)?;
        let (envelope, bytes) = (email.envelope(), email.formatted());
        match self.transport.send_raw(envelope, &bytes).await {
            Ok(_) => Ok(()),
            Err(error) if envelope.to().len() > 1 && is_about_the_mail(&error) => {
                self.send_to_each(envelope.to(), &bytes).await
            }
            Err(error) => Err(self.failure(&error)),
        }
    }

    /// One refused address ends the whole exchange, and must not keep the message from the others.
    async fn send_to_each(&self, addresses: &[Address], bytes: &[u8]) -> Result<(), Failure> {
        let mut failures = Vec::new();
        for address in addresses {
            let envelope = Envelope::new(Some(self.from.email.clone()), vec![address.clone()])
                .map_err(|error| Failure::never(error.to_string()))?;
            if let Err(error) = self.transport.send_raw(&envelope, bytes).await {
                failures.push((address.to_string(), self.failure(&error)));
            }
        }
        let Some((_, failure)) = failures.iter().min_by_key(|(_, failure)| failure.retry == Retry::Never) else {
            return Ok(());
        };
        let missed: Vec<_> = failures.iter().map(|(address, _)| address.as_str()).collect();
        let reached: Vec<_> =
            addresses.iter().map(Address::to_string).filter(|each| !missed.contains(&&**each)).collect();
        let others = if reached.is_empty() { "Not sent to" } else { "Sent to all but" };
        Err(Failure {
            cause: format!("{others} {}. {}", missed.join(", "), failure.cause),
            retry: failure.retry,
            reached,
        })
    }

    fn compose(&self, addresses: &[String], message: &Message) -> Result<lettre::Message, String> {
        let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.to_owned());
        let mut email = lettre::Message::builder()
            .from(self.from.clone())
            .date(message.at.into())
            .message_id(Some(format!("<{}@{}>", message.header_id(), self.from.email.domain())))
            .raw_header(subject(email::subject(message)))
            // These two keep out-of-office replies away.
            .raw_header(header("Auto-Submitted", "auto-generated"))
            .raw_header(header("X-Auto-Response-Suppress", "All"));
        for address in addresses {
            email = email.to(mailbox(address)?);
        }
        let parts = MultiPart::alternative_plain_html(email::text(message), email::html(message));
        email.multipart(parts).map_err(|error| format!("Could not write the email: {error}"))
    }

    fn failure(&self, error: &smtp::Error) -> Failure {
        let mut said = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        if let Some(password) = &self.password {
            said = said.replace(password, "…");
        }
        let said = line(&said, 300);
        let cause = match error.status() {
            Some(code) => format!("The mail server answered {code} {said}"),
            None => format!("Could not talk to the mail server: {said}"),
        };
        if error.is_permanent() && is_about_the_mail(error) { Failure::never(cause) } else { Failure::later(cause) }
    }
}

/// Other refusals, such as of the password, are about the settings: the message can wait for the operator to mend them.
fn is_about_the_mail(error: &smtp::Error) -> bool {
    error.status().is_some_and(|code| code.category == Category::MailSystem)
}

/// With the port that is usual for it.
fn encryption(url: &Url, host: &str) -> Result<(Tls, u16), String> {
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let mut needs_tls = url.password().is_some() && !is_loopback;
    let mut parameters = TlsParameters::builder(host.to_owned());
    for (name, value) in url.query_pairs() {
        match (&*name, &*value) {
            ("tls", "required") => {}
            ("ca", path) => parameters = parameters.add_root_certificate(authority(path)?),
            _ => return Err("The SMTP URL takes only the options tls=required and ca=FILE.".to_owned()),
        }
        needs_tls = true;
    }
    let parameters = || parameters.build().map_err(|error| format!("Could not set up TLS for SMTP: {error}"));
    match url.scheme() {
        "smtps" => Ok((Tls::Wrapper(parameters()?), smtp::SUBMISSIONS_PORT)),
        "smtp" if needs_tls => Ok((Tls::Required(parameters()?), smtp::SUBMISSION_PORT)),
        "smtp" => Ok((Tls::None, smtp::SMTP_PORT)),
        _ => Err(URL_FORM.to_owned()),
    }
}

fn authority(path: &str) -> Result<Certificate, String> {
    let pem =
        fs::read_to_string(path).map_err(|error| format!("Could not read the SMTP URL's ca file {path}: {error}"))?;
    let certificate = Certificate::from_pem(pem.as_bytes()).ok().filter(|_| pem.contains("BEGIN CERTIFICATE"));
    certificate.ok_or_else(|| format!("The SMTP URL's ca file {path} holds no PEM certificate."))
}

/// lettre leaves ASCII as it is, so a name that looks like an encoded word (`=?…?=`) would be decoded by its reader.
fn subject(text: String) -> HeaderValue {
    let name = HeaderName::new_from_ascii_str("Subject");
    if !text.contains("=?") {
        return HeaderValue::new(name, text);
    }
    let characters: Vec<char> = text.chars().collect();
    let encode = |chunk: &[char]| format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode(String::from_iter(chunk)));
    let words: Vec<_> = characters.chunks(10).map(encode).collect();
    HeaderValue::dangerous_new_pre_encoded(name, text, words.join("\r\n "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_goes_unencrypted_only_to_loopback() {
        let chosen = |text: &str| {
            let url = Url::parse(text).unwrap();
            encryption(&url, url.host_str().unwrap()).unwrap()
        };
        assert!(matches!(chosen("smtp://me:word@mail.example.com"), (Tls::Required(_), 587)));
        assert!(matches!(chosen("smtp://me:word@10.0.0.1"), (Tls::Required(_), 587)));
        assert!(matches!(chosen("smtps://me:word@mail.example.com"), (Tls::Wrapper(_), 465)));
        assert!(matches!(chosen("smtp://me:word@127.0.0.1"), (Tls::None, 25)));
        assert!(matches!(chosen("smtp://mail.example.com"), (Tls::None, 25)));
    }
}
