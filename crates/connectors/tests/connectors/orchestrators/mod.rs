//! Each connector against a mock that behaves as its tool is documented to.

mod airbyte;
mod airflow;
mod dagster;
mod faults;
mod http_call;
mod mock;
mod prefect;
