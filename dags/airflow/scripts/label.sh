echo "{{ params.region }} {{ ds }} {{ yesterday_ds_nodash }} {{ execution_date }}"
