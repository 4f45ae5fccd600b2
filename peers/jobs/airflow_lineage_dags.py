"""DAGs whose runs all succeed in Airflow's eyes."""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("cleans_up", schedule=None):
    load = BashOperator(task_id="load", bash_command="exit 1")
    load >> BashOperator(task_id="clean_up", bash_command="true", trigger_rule="all_done")

with DAG("retries", schedule=None):
    BashOperator(task_id="load", bash_command="test {{ ti.try_number }} = 2", retries=1, retry_delay=0)
