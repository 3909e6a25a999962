Treated for: {{ diagnosis }} ({{ findings }})
History: {{ conditions }}. Before this illness, {{ prior_function }}.
Physical therapy: walks {{ walks_feet }} feet with {{ assistance }} assistance. Section GG mobility score (15 to 90) {{ mobility_first }} at first evaluation, {{ mobility }} at the latest, projected {{ mobility_goal }}.
{% if disciplines %}
Occupational therapy: Section GG self-care score (7 to 42) {{ self_care }}; {{ occupational }}.
Speech therapy: {{ speech }}.
Participation: completed {{ therapy_minutes }} minutes of therapy in one day this week.
{% else %}
Case manager: {{ home }}.
{% endif %}
Vital signs today: temperature {{ temperature }} °C, pulse {{ pulse }}, blood pressure {{ blood_pressure }}, oxygen saturation {{ saturation }}% on {{ oxygen }}
Labs today: white cells {{ white_cells }} K/µL, hemoglobin {{ hemoglobin }} g/dL, creatinine {{ creatinine }} mg/dL
