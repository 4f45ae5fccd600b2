mod messages;
mod orchestrators;
mod peers;
