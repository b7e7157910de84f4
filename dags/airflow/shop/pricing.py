from airflow.models import BaseOperator
from airflow.utils.decorators import apply_defaults


class Till:
    def __init__(self, tax):
        self.tax = tax

    def total(self, **context):
        amounts = context["ti"].xcom_pull(key="amounts")
        return round(sum(amounts) * (1 + self.tax), 2)


class ReceiptOperator(BaseOperator):
    template_fields = ("heading",)

    @apply_defaults
    def __init__(self, heading, currency="EUR", *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.heading = heading
        self.currency = currency

    def execute(self, context):
        return f"{self.heading}: {context['ti'].xcom_pull(task_ids='total')} {self.currency}"
