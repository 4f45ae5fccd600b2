mod files;
mod spellings;
