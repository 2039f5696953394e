-- Hits on a sanctions list that bypassed review.
select * from {{ ref('screening_hits') }}
where category = 'sanctions' and route <> 'review'
