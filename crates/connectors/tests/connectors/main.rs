mod messages;
mod orchestrators;
mod peers;
mod reports;
