"""The jobs that the peer test expects, as DAGs for Airflow 2 and 3, and a paused one."""

from airflow import DAG
from airflow.operators.bash import BashOperator

COMMANDS = {
    "succeeds": 'echo "{{ ds }} $CONTEXT" >>"$PEER_RECEIPTS"',
    "fails": "exit 1",
    "sleeps": "sleep 300",
    "paused": "true",
}

for name, command in COMMANDS.items():
    with DAG(name, schedule=None, is_paused_upon_creation=name == "paused"):
        context = {"CONTEXT": "{{ dag_run.conf.tidemark | tojson }}"}
        BashOperator(task_id="work", bash_command=command, env=context, append_env=True)
