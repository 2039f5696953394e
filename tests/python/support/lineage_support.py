"""Two dates of a generated bank, with documents, sharing, analysts' types and a user of one jurisdiction."""

from fincrime_graph.synthetic import Bank

D1, D2 = "2024-01-01", "2024-01-02"
SHARED = "customer_id,recipient,purpose,ts,data\n{},Acme Services Ltd,Data Sharing,2023-12-30 10:00:00,name\n"
FIRST_ID = "select min(customer_id) from inputs.customers where source = 'bank'"


def build(project):
    project.write(
        "models/graph/nodes/town.sql",
        """
        with people as (select upper(city) as town, * from {{ ref('customers') }} where customer_type = 'person')
        select town as record_key, town as label, count(*) as people, min(date_of_birth) as eldest
        from people where town is not null group by town
        """,
    )
    project.write(
        "models/graph/edges/owned_by.sql",
        """
        select 'account' as source_type, account_key as source_key, 'customer' as target_type,
            customer_key as target_key, role as edge_key, accounts.currency, customers.family_name as surname
        from {{ ref('account_holders') }} as holders
        join {{ ref('accounts') }} as accounts on account_key = accounts.record_key
        join {{ ref('customers') }} as customers on customer_key = customers.record_key
        """,
    )
    project.seed("users", "british,investigator,GB,*")
    bank = Bank(80, seed=2, change=0.2)
    bank.land(project.landing, 0)
    bank.land_documents(project.landing, 0)
    empty = ",-0- " * 7
    remarks = "DOB 03 Feb 1961; nationality Peru; Passport X1234567 (Peru)."
    project.land("ofac", D1, "sdn.csv", f'71,"QUILL, Osric","individual","SDGT"{empty},"{remarks}"\n')
    project.land("ofac", D1, "alt.csv", '71,5,"aka","QUILL, Ossie",-0- \n')
    project.run(D1)
    bank.land(project.landing, 1)
    project.land("bank", D2, "sharing.csv", SHARED.format(project.query(FIRST_ID)[0][0]))
    project.run(D2)
    return project
